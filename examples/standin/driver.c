/* A mock of the Ascend driver, for tests and examples:  cc -shared -fPIC -pthread driver.c -o libascend_hal.so
 *
 * MOCK_CHIP       The chip's id; 5
 * MOCK_DEVICES    How many devices there are; 1
 * MOCK_CORES      Cube and vector cores; "24,48"
 * MOCK_CORE_MHZ   1800
 * MOCK_TIMER_KHZ  The device's counter; 50000
 * MOCK_HOST_KHZ   The host's counter; without it, host times are nanoseconds
 * MOCK_CHANNELS   The ids that are listed, as in "44,50-53"; by default those of a 910B
 * MOCK_DATA       A folder whose file DEVICE.CHANNEL the channel serves each time it starts
 * MOCK_LOG        A file that gets a line of JSON for each listing, start and stop
 * MOCK_FAULT      busy: no channel starts. list: listing fails. read: reads fail after the first. stop: stops fail
 *
 * The AICPU's process comes up some time after the first listing. Its channels are listed once the host has subscribed
 * to their event groups, because a real AICPU reports nothing without them. As on hardware, a channel hands over its
 * last bytes only while it stops, and drops them if nobody reads them within a second. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "reporting.h"

enum { DEVICES = 8, CHANNELS = 160, HELD_BACK = 24, LONGEST_READ = 100003 };
enum { FAILED = -1, ALREADY_STARTED = -3, ALREADY_STOPPED = -4, NOT_SUPPORTED = 0xfffe };
static const uint64_t AICPU_DELAY_NS = 30000000;

typedef struct {
    enum { CLOSED, OPEN, STOPPING } state;
    char *bytes;
    size_t size, served;
} Channel;

typedef struct {
    uint32_t type, period, real_time;
    const uint8_t *config;
    uint32_t size;
} StartParameters;

typedef struct {
    uint32_t chip, count;
    struct {
        char name[32];
        uint32_t type, id;
    } channels[CHANNELS];
} ChannelList;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static Channel channels[DEVICES][CHANNELS];
static uint64_t first_listed[DEVICES];

static const char *setting(const char *name, const char *fallback) { return getenv(name) ? getenv(name) : fallback; }
static long number(const char *name, long fallback) { return getenv(name) ? atol(getenv(name)) : fallback; }
static bool fault(const char *name) { return strcmp(setting("MOCK_FAULT", ""), name) == 0; }

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static struct timespec deadline(int seconds) {
    struct timespec at;
    clock_gettime(CLOCK_REALTIME, &at);
    at.tv_sec += seconds;
    return at;
}

static void log_call(const char *format, ...) {
    FILE *file = getenv("MOCK_LOG") ? fopen(getenv("MOCK_LOG"), "a") : NULL;
    if (!file) return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fclose(file);
}

static Channel *find(uint32_t device, uint32_t id) {
    return device < DEVICES && id < CHANNELS ? &channels[device][id] : NULL;
}

static size_t readable(const Channel *channel) {
    size_t left = channel->size - channel->served, held = channel->state == STOPPING ? 0 : HELD_BACK;
    return left > held ? left - held : 0;
}

static void append(Channel *channel, const void *bytes, size_t size) {
    channel->bytes = realloc(channel->bytes, channel->size + size);
    memcpy(channel->bytes + channel->size, bytes, size);
    channel->size += size;
}

void mock_channel_write(uint32_t device, uint32_t id, const void *bytes, size_t size) {
    Channel *channel = find(device, id);
    pthread_mutex_lock(&lock);
    if (channel && channel->state == OPEN) append(channel, bytes, size);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

/* The device was switched on a day before the host. */
static uint64_t device_ns(void) { return now_ns() + 86400000000000ull; }
uint64_t mock_device_ticks(void) { return (unsigned __int128)device_ns() * number("MOCK_TIMER_KHZ", 50000) / 1000000; }

int drvGetDevNum(uint32_t *count) {
    *count = number("MOCK_DEVICES", 1);
    return 0;
}

int drvGetDevIDs(uint32_t *ids, uint32_t count) {
    for (uint32_t id = 0; id < count; id++) ids[id] = id;
    return 0;
}

int drvGetPlatformInfo(uint32_t *is_host) {
    *is_host = 1;
    return 0;
}

int drvDeviceStatus(uint32_t device, int32_t *status) {
    *status = 1;
    return device < number("MOCK_DEVICES", 1) ? 0 : FAILED;
}

int halGetAPIVersion(int32_t *version) {
    *version = 0x072419;
    return 0;
}

int halGetDeviceInfo(uint32_t device, int32_t module, int32_t item, int64_t *value) {
    long cube = 0, vector = 0;
    sscanf(setting("MOCK_CORES", "24,48"), "%ld,%ld", &cube, &vector);
    const int64_t answers[][3] = {
        {0, 0, 3},
        {0, 1, number("MOCK_CHIP", 5) << 8},
        {0, 13, mock_device_ticks()},
        {0, 14, device_ns()},
        {0, 24, number("MOCK_HOST_KHZ", 0)},
        {0, 25, number("MOCK_TIMER_KHZ", 50000)},
        {1, 3, 6},
        {1, 8, 252},
        {1, 9, 2},
        {2, 3, 1},
        {2, 9, 0x41d05},
        {2, 11, 1},
        {4, 3, cube},
        {4, 4, number("MOCK_CORE_MHZ", 1800)},
        {7, 3, vector},
    };
    if (device >= number("MOCK_DEVICES", 1)) return FAILED;
    for (size_t row = 0; row < sizeof answers / sizeof *answers; row++) {
        if (answers[row][0] == module && answers[row][1] == item) {
            *value = answers[row][2];
            return 0;
        }
    }
    return NOT_SUPPORTED;
}

static const char *const GROUP_NAMES[2] = {"prof_aicpu_grp", "prof_cus_grp"};
static bool attached[DEVICES], subscribed[DEVICES][2];

typedef struct {
    int host_process;
    uint32_t device, virtual_function, process_type;
    char reserved[8];
} ProcessQuery;

typedef struct {
    uint32_t binding, threads;
    char name[16];
    int reserved[3];
} NewGroup;

typedef struct {
    void *start;
    uint32_t bytes;
} Buffer;

int halQueryDevpid(ProcessQuery query, int *process) {
    if (query.device >= DEVICES || query.host_process != getpid() || query.process_type != 0) return FAILED;
    *process = 1;
    return now_ns() - first_listed[query.device] > AICPU_DELAY_NS ? 0 : FAILED;
}

int halEschedAttachDevice(uint32_t device) { return device < DEVICES ? (attached[device] = true, 0) : FAILED; }
int halEschedDettachDevice(uint32_t device) { return device < DEVICES ? (attached[device] = false, 0) : FAILED; }

static int find_group(const char *name, uint32_t *group) {
    for (*group = 0; *group < 2; ++*group) {
        if (strcmp(name, GROUP_NAMES[*group]) == 0) return 0;
    }
    return FAILED;
}

int halEschedQueryInfo(uint32_t device, uint32_t type, Buffer *query, Buffer *answer) {
    uint32_t *group = answer->start;
    if (device >= DEVICES || type != 0 || find_group((char *)query->start + sizeof(int), group) != 0) return FAILED;
    return subscribed[device][*group] ? 0 : FAILED;
}

int halEschedCreateGrpEx(uint32_t device, NewGroup *wanted, uint32_t *group) {
    if (device >= DEVICES || !attached[device] || wanted->binding != 2 || wanted->threads != 1) return FAILED;
    return find_group(wanted->name, group) != 0 || subscribed[device][*group] ? FAILED : 0;
}

int halEschedSubscribeEvent(uint32_t device, uint32_t group, uint32_t thread, uint64_t events) {
    if (device >= DEVICES || group >= 2 || thread != 0 || events != 1ull << 48) return FAILED;
    subscribed[device][group] = true;
    return 0;
}

/* No event is ever sent, so the collector must also find the channels by listing them. */
int halEschedWaitEvent(uint32_t device, uint32_t group, uint32_t thread, int millis, void *event) {
    (void)device, (void)group, (void)thread, (void)event;
    usleep(1000 * millis);
    return FAILED;
}

int prof_drv_get_channels(uint32_t device, ChannelList *list) {
    if (device >= DEVICES || fault("list")) return FAILED;
    log_call("{\"driver\":\"prof_drv_get_channels\",\"device\":%u}\n", device);
    if (!first_listed[device]) first_listed[device] = now_ns();
    list->count = 0;
    for (char *at = (char *)setting("MOCK_CHANNELS", "1,3,4,8,9,44,50,52-54,129-134,142-144"); *at; at += *at != 0) {
        long first = strtol(at, &at, 10), last = *at == '-' ? strtol(at + 1, &at, 10) : first;
        for (long id = first; id <= last && list->count < CHANNELS; id++) {
            if ((id != 143 && id != 144) || subscribed[device][id - 143]) list->channels[list->count++].id = id;
        }
    }
    return 0;
}

static void load_data(Channel *channel, uint32_t device, uint32_t id) {
    char path[4200], block[65536];
    snprintf(path, sizeof path, "%s/%u.%u", setting("MOCK_DATA", "/nonexistent"), device, id);
    FILE *file = fopen(path, "rb");
    if (!file) return;
    for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;) append(channel, block, size);
    fclose(file);
}

int prof_drv_start(uint32_t device, uint32_t id, StartParameters *start) {
    Channel *channel = find(device, id);
    if (!channel) return FAILED;
    pthread_mutex_lock(&lock);
    int code = channel->state != CLOSED || fault("busy") ? ALREADY_STARTED : 0;
    if (code == 0) {
        channel->state = OPEN;
        load_data(channel, device, id);
    }
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);

    char hex[1024] = "\"";
    for (uint32_t at = 0; at < start->size && at < 500; at++) sprintf(hex + 1 + 2 * at, "%02x", start->config[at]);
    strcat(hex, "\"");
    log_call("{\"driver\":\"prof_drv_start\",\"device\":%u,\"channel\":%u,\"channel_type\":%u,\"period\":%u,"
             "\"real_time\":%u,\"size\":%u,\"config\":%s,\"rc\":%d}\n",
             device, id, start->type, start->period, start->real_time, start->size, start->config ? hex : "null", code);
    return code;
}

static int list_ready(uint32_t (*ready)[2], int most) {
    int count = 0, open = 0;
    for (uint32_t device = 0; device < DEVICES; device++) {
        for (uint32_t id = 0; id < CHANNELS; id++) {
            open += channels[device][id].state != CLOSED;
            if (count < most && readable(&channels[device][id])) {
                ready[count][0] = device;
                ready[count++][1] = id;
            }
        }
    }
    return open ? count : ALREADY_STOPPED;
}

int prof_channel_poll(uint32_t (*ready)[2], int most, int seconds) {
    struct timespec until = deadline(seconds);
    int count;
    pthread_mutex_lock(&lock);
    while ((count = list_ready(ready, most)) == 0 && pthread_cond_timedwait(&changed, &lock, &until) == 0) {
    }
    pthread_mutex_unlock(&lock);
    return count;
}

int prof_channel_read(uint32_t device, uint32_t id, char *out, uint32_t room) {
    Channel *channel = find(device, id);
    if (!channel) return FAILED;
    pthread_mutex_lock(&lock);
    int size = readable(channel) < LONGEST_READ ? readable(channel) : LONGEST_READ;
    if ((uint32_t)size > room) size = room;
    if (channel->state == CLOSED || (fault("read") && channel->served > 0)) {
        channel->size = channel->served;
        size = FAILED;
    } else if (size > 0) {
        memcpy(out, channel->bytes + channel->served, size);
        channel->served += size;
    }
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return size;
}

int prof_stop(uint32_t device, uint32_t id) {
    Channel *channel = find(device, id);
    struct timespec until = deadline(1);
    if (!channel) return FAILED;
    log_call("{\"driver\":\"prof_stop\",\"device\":%u,\"channel\":%u}\n", device, id);
    pthread_mutex_lock(&lock);
    int code = channel->state == CLOSED ? ALREADY_STOPPED : fault("stop") ? FAILED : 0;
    channel->state = STOPPING;
    pthread_cond_broadcast(&changed);
    while (readable(channel) && pthread_cond_timedwait(&changed, &lock, &until) == 0) {
    }
    free(channel->bytes);
    *channel = (Channel){CLOSED, NULL, 0, 0};
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return code;
}
