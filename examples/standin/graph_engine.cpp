#include "graph_engine.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#include "reporting.h"

namespace {

constexpr uint64_t kLevel0 = 0x800, kLevel1 = 0x2, kTrainingTrace = 0x40;
constexpr uint32_t kKept = 0, kAging = 1;
constexpr uint32_t kGraphIdMap = 0, kModelExecute = 1, kModelLoad = 2;                // Model level
constexpr uint32_t kNodeInfo = 0, kTensorInfo = 1, kLaunch = 5, kStepInfo = 0x10006;  // Node level
constexpr uint32_t kCubeKernel = 0, kTracePoint = 26, kTaskTrack = 802;               // Runtime level
constexpr uint32_t kFirmwareChannel = 44, kTaskChannel = 50, kCounterChannel = 53;
constexpr uint16_t kOwnStream = 2, kDeviceMagic = 0x6BD3;
constexpr uint64_t kTicksPerMicrosecond = 50, kCyclesPerTick = 36, kBlocks = 24;
enum Tag : uint16_t { kModelStart, kModelEnd, kForward, kBackward, kIterationEnd };

std::atomic<uint64_t> switches, collection;
std::atomic<uint16_t> next_own_task;
uint32_t device, next_model = 1;
std::string forward_point, backward_point;

// Packs little-endian fields of the given sizes, and pads the record.
struct Field {
    uint64_t value;
    size_t size;
};
std::string Pack(std::initializer_list<Field> fields, size_t padded = 0) {
    std::string bytes;
    for (const Field &field : fields) bytes.append(reinterpret_cast<const char *>(&field.value), field.size);
    if (bytes.size() < padded) bytes.resize(padded);
    return bytes;
}

uint64_t Hash(const std::string &text) { return MsprofGetHashId(text.data(), text.size()); }

RecordHeader Header(uint16_t level, uint32_t type, size_t length, uint64_t time) {
    return {RECORD_MAGIC, level, type, static_cast<uint32_t>(syscall(SYS_gettid)), static_cast<uint32_t>(length), time};
}

void ReportInfo(uint32_t aging, uint16_t level, uint32_t type, uint64_t time, const std::string &body, size_t size) {
    RecordHeader header = Header(level, type, body.size(), time);
    std::string record = std::string(reinterpret_cast<char *>(&header), sizeof header) + body;
    record.resize(size);
    (size == 64 ? MsprofReportCompactInfo : MsprofReportAdditionalInfo)(aging, record.data(), size);
}

uint64_t ReportCall(uint32_t aging, uint32_t type, uint64_t begin, uint64_t item) {
    ApiRecord record = {Header(LEVEL_NODE, type, 0, begin), MsprofSysCycleTime(), item};
    MsprofReportApi(aging, &record);
    return record.end;
}

void ReportEvent(uint32_t aging, uint32_t type, uint32_t request, uint32_t model) {
    ApiRecord record = {Header(LEVEL_MODEL, type, request, MsprofSysCycleTime()), UINT64_MAX, model};
    MsprofReportEvent(aging, &record);
}

void ReportTask(uint32_t aging, uint16_t stream, uint16_t task, uint32_t kind) {
    std::string body = Pack({{device, 2}, {stream, 2}, {task, 4}, {kind, 8}, {0, 8}});
    ReportInfo(aging, LEVEL_RUNTIME, kTaskTrack, MsprofSysCycleTime(), body, 64);
}

// The device: it logs to the mock driver's channels.

void Log(uint32_t channel, const std::string &record) {
    mock_channel_write(device, channel, record.data(), record.size());
}

void LogEdge(uint16_t bits, uint16_t stream, uint16_t task, uint64_t ticks) {
    Log(kTaskChannel, Pack({{bits, 2}, {kDeviceMagic, 2}, {stream, 2}, {task, 2}, {ticks, 8}}, 64));
}

void ExecuteTracePoint(uint16_t stream, uint16_t task, uint64_t index, uint64_t model, uint16_t tag) {
    uint64_t ticks = mock_device_ticks();
    LogEdge(3 << 10, stream, task, ticks);
    LogEdge(3 << 10 | 1, stream, task, ticks + 1);
    std::string header = Pack({{1, 1}, {10, 1}, {40, 2}, {0, 4}, {ticks, 8}});
    Log(kFirmwareChannel, header + Pack({{index, 8}, {model, 8}, {stream, 2}, {task, 2}, {tag, 4}}));
    usleep(1);
}

void ExecuteKernel(uint16_t stream, uint16_t task, const ge::Operator &op) {
    uint64_t start = mock_device_ticks(), end = start + op.microseconds * kTicksPerMicrosecond;
    uint64_t cycles = (end - start) * kCyclesPerTick * kBlocks;
    while (mock_device_ticks() <= end) usleep(op.microseconds);
    LogEdge(0, stream, task, start);
    LogEdge(1, stream, task, end);
    std::string record = Pack({{0x28, 2}, {kDeviceMagic, 2}, {stream, 2}, {task, 2}}, 32) + Pack({{cycles, 8}, {0, 8}});
    for (uint64_t counter = 0; counter < 8; counter++) record += Pack({{cycles / (2 + 3 * counter), 8}});
    Log(kCounterChannel, record + Pack({{start, 8}, {end, 8}}));
}

// The graph engine.

// Visits a graph's tasks in order: its kernels, and trace points around the operators that the options name.
template <typename Kernel, typename Point>
void ForEachTask(const ge::Graph &graph, Kernel kernel, Point point) {
    uint16_t task = 0;
    bool is_traced = switches & kTrainingTrace;
    for (const ge::Operator &op : graph.operators) {
        if (is_traced && op.name == forward_point) point(task++, kForward);
        kernel(task++, op);
        if (is_traced && op.name == backward_point) point(task++, kBackward);
    }
    if (is_traced && !forward_point.empty()) point(task++, kIterationEnd);
}

void ReportKernel(uint16_t stream, uint16_t task, const ge::Operator &op) {
    uint64_t begin = MsprofSysCycleTime(), name = Hash(op.name);
    ReportTask(kKept, stream, task, kCubeKernel);
    uint64_t end = ReportCall(kKept, kLaunch, begin, name);
    if (!(switches & kLevel1)) return;
    ReportInfo(kKept, LEVEL_NODE, kNodeInfo, end, Pack({{name, 8}, {0, 4}, {Hash(op.type), 8}, {kBlocks, 8}}), 64);
    std::string tensors = Pack({{name, 8}, {2, 4}}), shape;
    for (uint32_t extent : op.shape) shape += Pack({{extent, 4}});
    shape.resize(32);
    for (uint64_t is_output : {0, 1}) tensors += Pack({{is_output, 4}, {2, 4}, {1, 4}}) + shape;  // ND, float16
    ReportInfo(kKept, LEVEL_NODE, kTensorInfo, end, tensors, 256);
}

void ReportLoad(const ge::Graph &graph, uint32_t graph_id, uint32_t model, uint16_t stream) {
    ReportEvent(kKept, kModelLoad, 0, model);
    ForEachTask(
        graph, [&](uint16_t task, const ge::Operator &op) { ReportKernel(stream, task, op); },
        [&](uint16_t task, Tag) { ReportTask(kKept, stream, task, kTracePoint); });
    ReportEvent(kKept, kModelLoad, 0, model);
    std::string ids = Pack({{Hash(graph.name), 8}, {graph_id, 4}, {model, 4}});
    ReportInfo(kKept, LEVEL_MODEL, kGraphIdMap, MsprofSysCycleTime(), ids, 256);
}

void LaunchTracePoint(uint64_t index, uint64_t model, uint16_t tag) {
    uint16_t task = next_own_task++;
    ReportTask(kAging, kOwnStream, task, kTracePoint);
    ExecuteTracePoint(kOwnStream, task, index, model, tag);
}

void LaunchStep(uint64_t iteration, uint32_t model, Tag tag) {
    uint64_t begin = MsprofSysCycleTime();
    LaunchTracePoint(iteration, model, tag);
    ReportCall(kAging, kStepInfo, begin, tag);
}

int32_t OnCommand(uint32_t, void *data, uint32_t) {
    const Command &command = *static_cast<Command *>(data);
    if (command.type == COMMAND_START) collection++;
    if (command.type == COMMAND_START || command.type == COMMAND_STOP) {
        switches = command.type == COMMAND_START ? command.switches : 0;
    }
    return 0;
}

void RegisterNames() {
    MsprofRegTypeInfo(LEVEL_MODEL, kModelExecute, "ModelExecute");
    MsprofRegTypeInfo(LEVEL_MODEL, kModelLoad, "ModelLoad");
    MsprofRegTypeInfo(LEVEL_NODE, kStepInfo, "step_info");
    MsprofRegTypeInfo(LEVEL_RUNTIME, kCubeKernel, "KERNEL_AICORE");
    MsprofRegTypeInfo(LEVEL_RUNTIME, kTracePoint, "PROFILER_TRACE_EX");
    MsprofRegTypeInfo(LEVEL_RUNTIME, kTaskTrack, "task_track");
}

// Enough for a flat object whose strings have no escapes.
std::string JsonText(const std::string &json, const std::string &key) {
    size_t at = json.find('"' + key + '"');
    size_t start = at == std::string::npos ? at : json.find('"', at + key.size() + 2);
    return start == std::string::npos ? "" : json.substr(start + 1, json.find('"', start + 1) - start - 1);
}

std::string Variable(const char *name) { return getenv(name) ? getenv(name) : ""; }

}  // namespace

// The runtime's call for markers on a stream.
extern "C" int32_t rtProfilerTraceEx(uint64_t index, uint64_t model, uint16_t tag, void *) {
    LaunchTracePoint(index, model, tag);
    return 0;
}

ge::Status ge::GEInitializeV2(const std::map<std::string, std::string> &given) {
    std::map<std::string, std::string> options = given;
    std::string profiling = options["ge.exec.profilingOptions"];
    bool is_on = options["ge.exec.profilingMode"] == "1" && !profiling.empty();
    if (!is_on && Variable("PROFILING_MODE") == "true") {
        is_on = true;
        profiling = Variable("PROFILING_OPTIONS");
    }
    if (JsonText(profiling, "training_trace") == "on") {
        forward_point = JsonText(profiling, "fp_point");
        backward_point = JsonText(profiling, "bp_point");
    }
    device = atoi(options["ge.exec.deviceId"].c_str());

    RegisterNames();
    MsprofRegisterCallback(MODULE_GE, OnCommand);
    GraphOptions data = {"0", ""};
    strncpy(data.options, profiling.c_str(), sizeof data.options - 1);
    if ((is_on ? MsprofInit(INIT_GRAPH_OPTIONS, &data, sizeof data) : MsprofInit(INIT_NOTHING, nullptr, 0)) != 0) {
        return FAILED;
    }
    MsprofNotifySetDevice(0, device, true);
    return SUCCESS;
}

ge::Status ge::GEFinalizeV2() {
    MsprofNotifySetDevice(0, device, false);
    MsprofFinalize();
    return SUCCESS;
}

ge::Status ge::Session::AddGraph(uint32_t id, const Graph &graph) {
    return models_.emplace(id, Model{graph, next_model++, 0, 0}).second ? SUCCESS : FAILED;
}

ge::Status ge::Session::RunGraph(uint32_t id) {
    if (!models_.count(id)) return FAILED;
    Model &model = models_[id];
    uint16_t stream = kOwnStream + model.id;
    if (!(switches & kLevel0)) {
        for (const Operator &op : model.graph.operators) usleep(op.microseconds);
        return SUCCESS;
    }
    // Each collection needs the graph's description, whenever the graph was loaded.
    if (model.reported_in != collection) {
        model.reported_in = collection;
        model.iterations = 0;
        ReportLoad(model.graph, id, model.id, stream);
    }
    uint64_t iteration = ++model.iterations;
    ReportEvent(kAging, kModelExecute, iteration, model.id);
    LaunchStep(iteration, model.id, kModelStart);
    ForEachTask(
        model.graph, [&](uint16_t task, const Operator &op) { ExecuteKernel(stream, task, op); },
        [&](uint16_t task, Tag tag) { ExecuteTracePoint(stream, task, iteration, model.id, tag); });
    LaunchStep(iteration, model.id, kModelEnd);
    ReportEvent(kAging, kModelExecute, iteration, model.id);
    return SUCCESS;
}
