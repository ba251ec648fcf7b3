/* A mock of CANN's runtime and operator library under torch_npu. Device memory is host memory and kernels compute
 * nothing, but each launch is reported to the profiler as CANN reports it, and logged by the mock driver with a
 * duration that follows from its shapes. Every other function that torch_npu looks for is generated, and returns 0. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "reporting.h"

enum { LEVEL_0 = 0x800, LEVEL_1 = 0x2, COUNTERS = 0x4, AGING = 1 };
enum { NODE_INFO = 0, TENSOR_INFO = 1, LAUNCH = 5 };                                      /* Node level */
enum { CUBE_KERNEL = 0, TRACE_POINT = 26, VECTOR_KERNEL = 66, FLIP = 98, TASK_TRACK = 802 }; /* Runtime level */
enum { FIRST_OPERATOR = 0x50001, SYNCHRONIZE = 0x30001 };                                 /* ACL level */
enum { FIRMWARE_CHANNEL = 44, TASK_CHANNEL = 50, COUNTER_CHANNEL = 53, DEVICE_MAGIC = 0x6BD3 };
enum { TICKS_PER_US = 50, CYCLES_PER_TICK = 36, BLOCKS = 24, MOST_TENSORS = 5, LAST_TASK = 0xFFFE };
static const double FLOPS_PER_US = 2e8, BYTES_PER_US = 8e5, LEAST_US = 2, LAUNCH_US = 5;

typedef struct {
    uint32_t role, format, type, shape[8];
} TensorRecord;

typedef struct {
    TensorRecord record;
    double elements;
    char *data;
} Tensor;

/* What a GetWorkspaceSize call was given, until the launch that follows it. The output is last. */
typedef struct Plan {
    struct Plan *next;
    const char *name;
    int count;
    Tensor tensors[MOST_TENSORS];
} Plan;

typedef struct {
    uint16_t id;
    uint32_t next_task;
    uint64_t idle_at;
} Stream;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile uint64_t switches;
static Plan *first_plan, **after_plans = &first_plan;
static __thread Plan being_planned;
static Stream default_stream;
static uint16_t streams;
static uint64_t all_idle_at;

/* The host's records. */

static uint64_t hash(const char *text) { return MsprofGetHashId(text, strlen(text)); }

static RecordHeader header(uint16_t level, uint32_t type, uint32_t length, uint64_t time) {
    return (RecordHeader){RECORD_MAGIC, level, type, syscall(SYS_gettid), length, time};
}

static uint64_t report_call(uint16_t level, uint32_t type, uint64_t begin, uint64_t item) {
    ApiRecord record = {header(level, type, 0, begin), MsprofSysCycleTime(), item};
    MsprofReportApi(AGING, &record);
    return record.end;
}

static void report_info(uint16_t level, uint32_t type, uint64_t time, const void *body, uint32_t length) {
    struct {
        RecordHeader header;
        char body[232];
    } record = {header(level, type, length, time), {0}};
    memcpy(record.body, body, length);
    if (length <= 40) MsprofReportCompactInfo(AGING, &record, 64);
    else MsprofReportAdditionalInfo(AGING, &record, sizeof record);
}

static void report_task(Stream *stream, uint32_t task, uint64_t kind, uint64_t name) {
    uint64_t body[] = {(uint64_t)task << 32 | stream->id << 16, kind, name};
    report_info(LEVEL_RUNTIME, TASK_TRACK, MsprofSysCycleTime(), body, sizeof body);
}

/* The device's records. */

static uint64_t task_head(uint16_t bits, Stream *stream, uint16_t task) {
    return bits | (uint64_t)DEVICE_MAGIC << 16 | (uint64_t)stream->id << 32 | (uint64_t)task << 48;
}

static void log_firmware(uint8_t kind, uint64_t ticks, uint64_t first, uint64_t second, uint64_t third) {
    uint64_t record[] = {1 | kind << 8 | 40 << 16, ticks, first, second, third};
    mock_channel_write(0, FIRMWARE_CHANNEL, record, sizeof record);
}

/* Runs a task as soon as its stream is free, and returns its start. */
static uint64_t execute(Stream *stream, uint16_t task, uint16_t bits, uint64_t ticks) {
    uint64_t earliest = mock_device_ticks() + LAUNCH_US * TICKS_PER_US;
    uint64_t start = earliest > stream->idle_at ? earliest : stream->idle_at;
    uint64_t edges[2][8] = {{task_head(bits, stream, task), start}, {task_head(bits | 1, stream, task), start + ticks}};
    mock_channel_write(0, TASK_CHANNEL, edges, sizeof edges);
    stream->idle_at = start + ticks + TICKS_PER_US / 2;
    if (stream->idle_at > all_idle_at) all_idle_at = stream->idle_at;
    return start;
}

/* Task ids have 16 bits. Host and device both record when they wrap. */
static uint32_t submit(Stream *stream, uint64_t kind, uint64_t name) {
    if ((stream->next_task & 0xFFFF) > LAST_TASK) {
        uint32_t round = (stream->next_task + 1) >> 16;
        uint64_t now = mock_device_ticks();
        report_task(stream, round << 16, FLIP, 0);
        log_firmware(14, now > stream->idle_at ? now : stream->idle_at - 1, stream->id | round << 16 | (uint64_t)FLIP << 32, 0, 0);
        stream->next_task += 2;
    }
    report_task(stream, stream->next_task, kind, name);
    return stream->next_task++;
}

int32_t rtProfilerTraceEx(uint64_t index, uint64_t model, uint16_t tag, Stream *stream) {
    pthread_mutex_lock(&lock);
    stream = stream ? stream : &default_stream;
    uint16_t task = submit(stream, TRACE_POINT, 0);
    log_firmware(10, execute(stream, task, 3 << 10, 1), index, model, stream->id | (uint64_t)task << 16 | (uint64_t)tag << 32);
    pthread_mutex_unlock(&lock);
    return 0;
}

/* Operators. */

void *aclCreateTensor(const int64_t *shape, uint64_t rank, int type, const int64_t *strides, int64_t offset, int format,
                      const int64_t *storage_shape, uint64_t storage_rank, void *data) {
    Tensor tensor = {{0, 2, type, {0}}, 1, offset == 0 ? data : NULL};
    for (uint64_t axis = 0; axis < rank; axis++) {
        if (axis < 8) tensor.record.shape[axis] = shape[axis];
        tensor.elements *= shape[axis];
    }
    /* torch_npu converts a call's arguments from the last to the first. */
    if (being_planned.count < MOST_TENSORS) being_planned.tensors[MOST_TENSORS - ++being_planned.count] = tensor;
    return &being_planned;
}

int mock_plan(const char *name) {
    Plan *plan = calloc(1, sizeof *plan);
    *plan = (Plan){NULL, name, being_planned.count};
    memcpy(plan->tensors, being_planned.tensors + MOST_TENSORS - plan->count, plan->count * sizeof(Tensor));
    being_planned.count = 0;
    pthread_mutex_lock(&lock);
    *after_plans = plan;
    after_plans = &plan->next;
    pthread_mutex_unlock(&lock);
    return 0;
}

static Plan take_plan(const char *name) {
    Plan taken = {NULL, name, 0};
    for (Plan **at = &first_plan; *at; at = &(*at)->next) {
        if (strcmp((*at)->name, name) != 0) continue;
        taken = **at;
        free(*at);
        if (!(*at = taken.next)) after_plans = at;
        break;
    }
    return taken;
}

static bool is_product(const char *name) {
    return !strcmp(name, "aclnnMm") || !strcmp(name, "aclnnAddmm") || strcasestr(name, "matmul");
}

static uint64_t duration_in_ticks(const Plan *plan) {
    double bytes = 0, depth = 0;
    for (int place = 0; place < plan->count; place++) bytes += 4 * plan->tensors[place].elements;
    if (is_product(plan->name) && plan->count >= 3) {
        for (const uint32_t *size = plan->tensors[plan->count - 3].record.shape; *size; size++) depth = *size;
    }
    double flops = depth ? 2 * depth * plan->tensors[plan->count - 1].elements : 0;
    return (LEAST_US + bytes / BYTES_PER_US + flops / FLOPS_PER_US) * TICKS_PER_US;
}

static void describe(const Plan *plan, uint64_t name, const char *type, uint64_t time) {
    struct __attribute__((packed)) {
        uint64_t name;
        uint32_t core;
        uint64_t type, blocks;
    } node = {name, is_product(plan->name) ? 0 : 2, hash(type), BLOCKS};
    struct __attribute__((packed)) {
        uint64_t name;
        uint32_t count;
        TensorRecord all[MOST_TENSORS];
    } tensors = {name, plan->count};
    for (int place = 0; place < plan->count; place++) {
        tensors.all[place] = plan->tensors[place].record;
        tensors.all[place].role = place == plan->count - 1;
    }
    report_info(LEVEL_NODE, NODE_INFO, time, &node, sizeof node);
    if (plan->count) report_info(LEVEL_NODE, TENSOR_INFO, time, &tensors, sizeof tensors);
}

static void log_counters(Stream *stream, uint16_t task, uint64_t start, uint64_t ticks) {
    uint64_t cycles = ticks * CYCLES_PER_TICK * BLOCKS, record[16] = {task_head(0x28, stream, task), 0, 0, 0, cycles};
    for (int counter = 0; counter < 8; counter++) record[6 + counter] = cycles / (2 + 3 * counter);
    record[14] = start;
    record[15] = start + ticks;
    mock_channel_write(0, COUNTER_CHANNEL, record, sizeof record);
}

/* `number` is the operator's own among the generated functions. */
int mock_launch(const char *operator, uint32_t number, Stream *stream) {
    static bool is_named[8192];
    uint64_t called = MsprofSysCycleTime();
    pthread_mutex_lock(&lock);
    Plan plan = take_plan(operator);
    /* A program reads back single values, which must not be whatever was in the memory. */
    Tensor *output = plan.count ? &plan.tensors[plan.count - 1] : NULL;
    if (output && output->elements == 1 && output->data) memset(output->data, 0, 8);
    if (switches & LEVEL_0) {
        const char *type = is_product(operator) ? "MatMulV2" : operator + (strncmp(operator, "aclnnInplace", 12) ? 5 : 12);
        char kernel[256];
        stpcpy(stpcpy(stpcpy(stpcpy(stpcpy(kernel, operator), "_"), type), "AiCore_"), type);
        if (!is_named[number]) MsprofRegTypeInfo(LEVEL_ACL, FIRST_OPERATOR + number, operator);
        is_named[number] = true;
        stream = stream ? stream : &default_stream;
        uint64_t name = hash(kernel), begin = MsprofSysCycleTime(), ticks = duration_in_ticks(&plan);
        uint16_t task = submit(stream, is_product(operator) ? CUBE_KERNEL : VECTOR_KERNEL, name);
        uint64_t launched = report_call(LEVEL_NODE, LAUNCH, begin, name), start = execute(stream, task, 0, ticks);
        if (switches & LEVEL_1) describe(&plan, name, type, launched);
        if (switches & COUNTERS) log_counters(stream, task, start, ticks);
        report_call(LEVEL_ACL, FIRST_OPERATOR + number, called, 0);
    }
    pthread_mutex_unlock(&lock);
    return 0;
}

/* The runtime. */

static int32_t on_command(uint32_t kind, void *data, uint32_t length) {
    const Command *command = data;
    if (command->type == COMMAND_START) switches = command->switches;
    if (command->type == COMMAND_STOP) switches = 0;
    return 0;
}

int aclInit(void) {
    MsprofRegTypeInfo(LEVEL_RUNTIME, CUBE_KERNEL, "KERNEL_AICORE");
    MsprofRegTypeInfo(LEVEL_RUNTIME, VECTOR_KERNEL, "KERNEL_AIVEC");
    MsprofRegTypeInfo(LEVEL_RUNTIME, TRACE_POINT, "PROFILER_TRACE_EX");
    MsprofRegTypeInfo(LEVEL_RUNTIME, FLIP, "FLIP_TASK");
    MsprofRegTypeInfo(LEVEL_RUNTIME, TASK_TRACK, "task_track");
    MsprofRegTypeInfo(LEVEL_ACL, SYNCHRONIZE, "aclrtSynchronizeStream");
    MsprofRegisterCallback(MODULE_RUNTIME, on_command);
    return MsprofInit(INIT_NOTHING, NULL, 0);
}

int aclrtSetDevice(int device) { return MsprofNotifySetDevice(0, device, true); }

int aclrtCreateStream(Stream **stream) {
    *stream = calloc(1, sizeof **stream);
    (*stream)->id = __sync_add_and_fetch(&streams, 1);
    return 0;
}

int aclrtSynchronizeStream(void) {
    uint64_t called = MsprofSysCycleTime();
    while (mock_device_ticks() < all_idle_at) usleep(5);
    if (switches & LEVEL_0) report_call(LEVEL_ACL, SYNCHRONIZE, called, 0);
    return 0;
}

static int give(void **handle) { return !(*handle = malloc(1)); }
static int copy(void *to, const void *from, size_t size) { return !memmove(to, from, size); }

int aclrtCreateStreamWithConfig(Stream **stream) { return aclrtCreateStream(stream); }
int aclrtSynchronizeStreamWithTimeout(void) { return aclrtSynchronizeStream(); }
int aclrtSynchronizeDevice(void) { return aclrtSynchronizeStream(); }
int aclrtSynchronizeDeviceWithTimeout(void) { return aclrtSynchronizeStream(); }
const char *aclrtGetSocName(void) { return "Ascend910B3"; }
const char *aclGetRecentErrMsg(void) { return ""; }
int aclrtGetDeviceCount(unsigned *count) { return !(*count = 1); }
int aclrtGetDevice(int *device) { return *device = 0; }
int aclrtGetCurrentContext(void **context) { return give(context); }
int aclrtCreateEvent(void **event) { return give(event); }
int aclrtCreateEventWithFlag(void **event) { return give(event); }
int aclrtCreateEventExWithFlag(void **event) { return give(event); }
int aclrtQueryEventStatus(void *event, int *status) { return !(*status = 1); }
int aclrtGetMemInfo(int kind, size_t *free, size_t *total) { return !(*free = *total = 64ull << 30); }
int aclrtMalloc(void **at, size_t size) { return posix_memalign(at, 512, size) || !memset(*at, 0, size); }
int aclrtMallocAlign32(void **at, size_t size) { return aclrtMalloc(at, size); }
int aclrtMallocHost(void **at, size_t size) { return aclrtMalloc(at, size); }
int aclrtMemcpy(void *to, size_t room, const void *from, size_t size) { return copy(to, from, size); }
int aclrtMemcpyAsync(void *to, size_t room, const void *from, size_t size) { return copy(to, from, size); }
size_t aclGetCompileoptSize(void) { return 8; }
int aclGetCompileopt(int option, char *value) { return !strcpy(value, "disable"); }
