/* Profiling from C, and the msproftx markers. Link with -lmsprofiler.
 *
 * The order is Init, CreateConfig, (Warmup,) Start, Stop, DestroyConfig, Finalize. Each call returns 0 or an ACL error
 * code, and then says why in one line on standard error. The markers need none of these under
 * `npuprof --msproftx=on`. */
#ifndef NPUPROF_ACL_PROF_H
#define NPUPROF_ACL_PROF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What to collect. Combine them with |. */
#define ACL_PROF_ACL_API 0x1ULL
#define ACL_PROF_TASK_TIME 0x2ULL
#define ACL_PROF_AICORE_METRICS 0x4ULL
#define ACL_PROF_AICPU 0x8ULL
#define ACL_PROF_L2CACHE 0x10ULL
#define ACL_PROF_HCCL_TRACE 0x20ULL
#define ACL_PROF_TRAINING_TRACE 0x40ULL
#define ACL_PROF_MSPROFTX 0x80ULL
#define ACL_PROF_RUNTIME_API 0x100ULL
#define ACL_PROF_GE_API_L0 0x200ULL
#define ACL_PROF_TASK_TIME_L0 0x800ULL
#define ACL_PROF_TASK_MEMORY 0x1000ULL
#define ACL_PROF_TASK_TIME_L2 0x2000ULL
#define ACL_PROF_OP_ATTR 0x4000ULL
#define ACL_PROF_TASK_TIME_L3 0x8000ULL
#define ACL_PROF_GE_API_L1 0x1000000ULL
#define ACL_PROF_API_STATS 0x400000000ULL
#define ACL_PROF_AICORE_SHAPE 0x800000000ULL

typedef enum {
    ACL_AICORE_ARITHMETIC_UTILIZATION = 0,
    ACL_AICORE_PIPE_UTILIZATION = 1,
    ACL_AICORE_MEMORY_BANDWIDTH = 2,
    ACL_AICORE_L0B_AND_WIDTH = 3,
    ACL_AICORE_RESOURCE_CONFLICT_RATIO = 4,
    ACL_AICORE_MEMORY_UB = 5,
    ACL_AICORE_L2_CACHE = 6,
    ACL_AICORE_PIPE_EXECUTE_UTILIZATION = 7,
    ACL_AICORE_MEMORY_ACCESS = 8,
    ACL_AICORE_NONE = 0xFF
} aclprofAicoreMetrics;

/* Values are text, with the ranges of the launcher's options. A frequency also turns its sampling on. */
typedef enum {
    ACL_PROF_STORAGE_LIMIT = 1,
    ACL_PROF_SYS_HARDWARE_MEM_FREQ = 3,
    ACL_PROF_LLC_MODE = 4,
    ACL_PROF_SYS_IO_FREQ = 5,
    ACL_PROF_SYS_INTERCONNECTION_FREQ = 6,
    ACL_PROF_DVPP_FREQ = 7,
    ACL_PROF_HOST_SYS = 8,
    ACL_PROF_HOST_SYS_USAGE = 9,
    ACL_PROF_HOST_SYS_USAGE_FREQ = 10,
    ACL_PROF_LOW_POWER_FREQ = 11,
    ACL_PROF_SYS_MEM_SERVICEFLOW = 12,
    ACL_PROF_SYS_CPU_FREQ = 13,
    ACL_PROF_OPTYPE = 14,
    ACL_PROF_NTS_METRICS = 15,
    ACL_PROF_PATH = 16
} aclprofConfigType;

typedef enum { ACL_STEP_START = 0, ACL_STEP_END = 1 } aclprofStepTag;

typedef struct aclprofConfig aclprofConfig;
typedef struct aclprofAicoreEvents aclprofAicoreEvents;
typedef struct aclprofStepInfo aclprofStepInfo;

#pragma GCC visibility push(default)

/* `length` is the strlen of the text, here and below. The folder is created at Start. */
int aclprofInit(const char *path, size_t length);
/* Applies to every later Start. */
int aclprofSetConfig(aclprofConfigType type, const char *value, size_t length);
/* Returns NULL on failure. `events` must be NULL. */
aclprofConfig *aclprofCreateConfig(uint32_t *devices, uint32_t device_count, aclprofAicoreMetrics metrics,
                                   const aclprofAicoreEvents *events, uint64_t data_types);
/* Starts everything, but keeps no data until Start. */
int aclprofWarmup(const aclprofConfig *config);
/* NULL stands for task times and default counters on every device. */
int aclprofStart(const aclprofConfig *config);
/* Takes NULL, or a config with the data types that Start got. */
int aclprofStop(const aclprofConfig *config);
int aclprofDestroyConfig(const aclprofConfig *config);
int aclprofFinalize(void);

/* One iteration: stamp its start and its end on an aclrtStream. */
aclprofStepInfo *aclprofCreateStepInfo(void);
int aclprofGetStepTimestamp(aclprofStepInfo *step, aclprofStepTag tag, void *stream);
void aclprofDestroyStepInfo(aclprofStepInfo *step);

/* The id by which a capture refers to the text. */
uint64_t aclprofStr2Id(const char *text);

/* A stamp describes a marker. When markers are off, CreateStamp returns NULL and the other calls return non-zero. */
void *aclprofCreateStamp(void);
void aclprofDestroyStamp(void *stamp);
/* The first 155 bytes are kept. */
int aclprofSetStampTraceMessage(void *stamp, const char *message, uint32_t length);
int aclprofSetStampCategory(void *stamp, uint32_t category);
/* Only the type is recorded. */
int aclprofSetStampPayload(void *stamp, int32_t type, void *value);
int aclprofSetCategoryName(uint32_t category, const char *name);
int aclprofMark(void *stamp);
/* Nested ranges, on one thread. */
int aclprofPush(void *stamp);
int aclprofPop(void);
/* Ranges that may overlap, and end on another thread. */
int aclprofRangeStart(void *stamp, uint32_t *id);
int aclprofRangeStop(uint32_t id);
/* A mark on the host and on an aclrtStream. */
int aclprofMarkEx(const char *message, size_t length, void *stream);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
