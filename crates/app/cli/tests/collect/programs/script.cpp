// Makes the calls in its arguments, each a name and its own arguments separated by '|'. It adds their results, and the
// commands that its modules get, to the mock driver's log. Configs are numbered from 0 as created; -1 is null.
#include <acl/acl_prof.h>
#include <ge/ge_prof.h>
#include <npuprof/mstx.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "reporting.h"

namespace {

void *const kStream = reinterpret_cast<void *>(8);
void *configs[16];
int config_count;
char *words[8];
volatile int commands_seen;

void Log(const char *format, ...) {
    char line[8192];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    FILE *log = fopen(getenv("MOCK_LOG"), "a");
    fwrite(line, 1, size, log);
    fclose(log);
}

template <int module>
int32_t OnCommand(uint32_t, void *data, uint32_t) {
    const Command &it = *static_cast<Command *>(data);
    char devices[256] = "";
    for (uint32_t at = 0; at < it.device_count; at++) sprintf(devices + strlen(devices), at ? ",%u" : "%u", it.devices[at]);
    Log(R"({"callback":[%d],"type":%u,"switch":"0x%016lx","switch_hi":"0x%016lx","devices":[%s],"model":"0x%x",)"
        R"("cache_flag":%u,"storage_limit":%u,"path":"%s","json":%s})"
        "\n",
        module, it.type, it.switches, it.switches_high, devices, it.model, it.cache_flag, it.storage_limit, it.path,
        it.json);
    commands_seen = commands_seen + 1;
    return 0;
}

int32_t Reenter(uint32_t, void *, uint32_t) { return MsprofFinalize(); }

CommandCallback CallbackOf(long module) {
    switch (module) {
        case MODULE_HCCL: return OnCommand<MODULE_HCCL>;
        case MODULE_RUNTIME: return OnCommand<MODULE_RUNTIME>;
        case MODULE_AICPU: return OnCommand<MODULE_AICPU>;
        case MODULE_GE: return OnCommand<MODULE_GE>;
        case MODULE_ACL: return OnCommand<MODULE_ACL>;
        default: return Reenter;
    }
}

long Number(int word) { return strtol(words[word], nullptr, 0); }
size_t Length(int word) { return words[word + 1] ? Number(word + 1) : words[word] ? strlen(words[word]) : 0; }

template <typename T = aclprofConfig>
T *Config() {
    return Number(1) < 0 ? nullptr : static_cast<T *>(configs[Number(1)]);
}

// Words: devices, metrics, bits. The result is 1 for null.
long CreateConfig(bool is_graph) {
    uint32_t devices[8], count = 0;
    for (char *id = strtok(words[1], ","); id; id = strtok(nullptr, ",")) devices[count++] = atoi(id);
    void *&config = configs[config_count++];
    if (is_graph) config = ge::aclgrphProfCreateConfig(devices, count, ge::ProfilingAicoreMetrics(Number(2)), nullptr, Number(3));
    if (!is_graph) config = aclprofCreateConfig(devices, count, aclprofAicoreMetrics(Number(2)), nullptr, Number(3));
    return config == nullptr;
}

long Init() {
    if (Number(1) != INIT_GRAPH_OPTIONS) return MsprofInit(Number(1), words[2], Length(2));
    GraphOptions options = {"0", ""};
    strcpy(options.options, words[2]);
    return MsprofInit(INIT_GRAPH_OPTIONS, &options, sizeof options);
}

// Reports one call and one operator, and has every channel of every device give 64 bytes.
long Work() {
    char bytes[64] = "work";
    for (uint32_t channel = 0; channel < 8 * 160; channel++) mock_channel_write(channel / 160, channel % 160, bytes, 64);
    ApiRecord call = {{RECORD_MAGIC, LEVEL_NODE, 5, 1, 0, MsprofSysCycleTime()}, MsprofSysCycleTime(), MsprofGetHashId("op", 2)};
    ApiRecord node = {{RECORD_MAGIC, LEVEL_NODE, 0, 1, 16, call.end}, call.item, 0};
    return MsprofReportApi(1, &call) | MsprofReportCompactInfo(1, &node, sizeof node);
}

// Words: aging, level, type, size, count.
long Report() {
    static uint64_t record[8192];
    *reinterpret_cast<RecordHeader *>(record) = {RECORD_MAGIC, uint16_t(Number(2)), uint32_t(Number(3)), 1, 0, 1};
    long code = 0;
    for (long left = Number(5); left > 0; left--) code |= MsprofReportAdditionalInfo(Number(1), record, Number(4));
    return code;
}

long Step() {
    aclprofStepInfo *step = aclprofCreateStepInfo();
    long code = aclprofGetStepTimestamp(step, ACL_STEP_START, kStream) | aclprofGetStepTimestamp(step, ACL_STEP_END, kStream);
    aclprofDestroyStepInfo(step);
    return code;
}

// The child makes the next calls up to "exit", and then the parent goes on.
long Fork(char **&next) {
    int status = 0;
    if (fork() == 0) return 0;
    wait(&status);
    while (strcmp(*next++, "exit") != 0) {
    }
    return status;
}

long Await(bool (*is_done)()) {
    for (int tries = 0; tries < 20000 && !is_done(); tries++) usleep(1000);
    return !is_done();
}

bool IsLogged() {
    static char log[1 << 20];
    FILE *file = fopen(getenv("MOCK_LOG"), "r");
    log[fread(log, 1, sizeof log - 1, file)] = 0;
    fclose(file);
    return strstr(log, words[1]);
}

long Call(char **&next) {
#define CALL(name, result) \
    if (strcmp(words[0], name) == 0) return result
    CALL("MsprofRegisterCallback", MsprofRegisterCallback(Number(1), CallbackOf(Number(1))));
    CALL("MsprofInit", Init());
    CALL("MsprofNotifySetDevice", MsprofNotifySetDevice(0, Number(1), Number(2)));
    CALL("MsprofFinalize", MsprofFinalize());
    CALL("MsprofRegTypeInfo", MsprofRegTypeInfo(Number(1), Number(2), words[3]));
    CALL("aclgrphProfInit", ge::aclgrphProfInit(words[1], Length(1)));
    CALL("aclgrphProfCreateConfig", CreateConfig(true));
    CALL("aclgrphProfStart", ge::aclgrphProfStart(Config<ge::aclgrphProfConfig>()));
    CALL("aclgrphProfStop", ge::aclgrphProfStop(Config<ge::aclgrphProfConfig>()));
    CALL("aclgrphProfDestroyConfig", ge::aclgrphProfDestroyConfig(Config<ge::aclgrphProfConfig>()));
    CALL("aclgrphProfFinalize", ge::aclgrphProfFinalize());
    CALL("aclprofInit", aclprofInit(words[1], Length(1)));
    CALL("aclprofSetConfig", aclprofSetConfig(aclprofConfigType(Number(1)), words[2], Length(2)));
    CALL("aclprofCreateConfig", CreateConfig(false));
    CALL("aclprofWarmup", aclprofWarmup(Config()));
    CALL("aclprofStart", aclprofStart(Config()));
    CALL("aclprofStop", aclprofStop(Config()));
    CALL("aclprofDestroyConfig", aclprofDestroyConfig(Config()));
    CALL("aclprofFinalize", aclprofFinalize());
    CALL("aclprofMarkEx", aclprofMarkEx(words[1], Length(1), kStream));
    CALL("mstxMarkA", (mstxMarkA(words[1], kStream), 0));
    CALL("(work)", Work());
    CALL("report", Report());
    CALL("step", Step());
    CALL("fork", Fork(next));
    CALL("exit", (exit(0), 0));
    CALL("sleep", usleep(Number(1) * 1000));
    CALL("await commands", Await([] { return commands_seen >= Number(1); }));
    CALL("await log", Await(IsLogged));
    abort();
}

}  // namespace

int main(int, char **next) {
    for (next++; *next;) {
        char *rest = *next++;
        for (char *&word : words) word = strsep(&rest, "|");
        long result = Call(next);
        Log("{\"call\":\"%s\",\"result\":%ld}\n", words[0], result);
    }
}
