// Profiles graph runs from code. Link with -lmsprofiler.
//
// The order is Init, CreateConfig, Start, (run graphs), Stop, DestroyConfig, Finalize. Start and Stop may repeat, and
// each Start makes a new capture. The setting is global: it covers every session of the process.
// A call that fails says why in one line on standard error.
#ifndef NPUPROF_GE_PROF_H
#define NPUPROF_GE_PROF_H

#include <cstdint>

namespace ge {

using Status = uint32_t;
constexpr Status GE_PROF_SUCCESS = 0;
constexpr Status GE_PROF_FAILED = 405091711;

// What to collect. Combine them with |.
enum ProfDataTypeConfig {
    kProfTaskTime = 0x2,             // Tasks, with their operators' types and shapes
    kProfAiCoreMetrics = 0x4,        // The counters that ProfilingAicoreMetrics chooses
    kProfAicpu = 0x8,                // Operators on the AI CPU
    kProfL2cache = 0x10,             // L2 cache counters
    kProfHccl = 0x20,                // Collective communication
    kProfTrainingTrace = 0x40,       // Iterations; also set training_trace in ge.exec.profilingOptions
    kProfFwkScheduleL0 = 0x200,      // GE's main phases on the host
    kProfTaskTimeL0 = 0x800,         // Task times alone, which costs the least
    kProfTaskTimeL2 = 0x2000,        // kProfTaskTime and more detail on the operators
    kProfFwkScheduleL1 = 0x1000000,  // GE's finer phases on the host
};

enum ProfilingAicoreMetrics {
    kAicoreArithmeticUtilization = 0,
    kAicorePipeUtilization = 1,
    kAicoreMemory = 2,
    kAicoreMemoryL0 = 3,
    kAicoreResourceConflictRatio = 4,
    kAicoreMemoryUB = 5,
    kAicoreL2Cache = 6,                     // 910B, 310B and 950
    kAicorePipelineExecuteUtilization = 7,  // 310B
};

struct ProfAicoreEvents;
struct aclgrphProfConfig;

#pragma GCC visibility push(default)

// Captures go into the folder `path`, which must exist. `length` is strlen(path).
Status aclgrphProfInit(const char *path, uint32_t length);

// Returns null for an empty list, or a device that is repeated or absent. `events` is ignored.
aclgrphProfConfig *aclgrphProfCreateConfig(uint32_t *devices, uint32_t device_count, ProfilingAicoreMetrics metrics,
                                           ProfAicoreEvents *events, uint64_t data_types);

// A device that the program has not set yet starts when it is set.
Status aclgrphProfStart(aclgrphProfConfig *config);

// Takes a config with the data types that Start got, and stops every device. It fails if data was lost on the way;
// what was collected is kept.
Status aclgrphProfStop(aclgrphProfConfig *config);

Status aclgrphProfDestroyConfig(aclgrphProfConfig *config);

// Also stops a collection that is still running.
Status aclgrphProfFinalize();

#pragma GCC visibility pop

}  // namespace ge

#endif
