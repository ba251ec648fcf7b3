/* What CANN's components call in libprofapi.so, and the records they pass. For the stand-ins and the tests only. */
#ifndef NPUPROF_STANDIN_REPORTING_H
#define NPUPROF_STANDIN_REPORTING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { RECORD_MAGIC = 0x5A5A };
enum { LEVEL_RUNTIME = 5000, LEVEL_NODE = 10000, LEVEL_MODEL = 15000, LEVEL_ACL = 20000 };
enum { MODULE_HCCL = 3, MODULE_RUNTIME = 7, MODULE_AICPU = 36, MODULE_GE = 45, MODULE_ACL = 48 };
enum { INIT_ENVIRONMENT = 0, INIT_ACL_JSON = 1, INIT_GRAPH_OPTIONS = 2, INIT_NOTHING = 0xFF };
enum { COMMAND_INIT, COMMAND_START, COMMAND_STOP, COMMAND_FINALIZE };

typedef struct {
    uint16_t magic, level;
    uint32_t type, thread;
    uint32_t length; /* Of the body; in an event, the request's id */
    uint64_t time;
} RecordHeader;

typedef struct {
    RecordHeader header;
    uint64_t end; /* All ones in an event */
    uint64_t item;
} ApiRecord;

typedef struct {
    uint64_t switches, switches_high;
    uint32_t device_count, devices[64], model, type, cache_flag, path_length, storage_limit, json_length;
    char path[1024], json[4096];
} Command;

typedef struct {
    char job[2048], options[2048];
} GraphOptions;

typedef int32_t (*CommandCallback)(uint32_t kind, void *command, uint32_t length);

int32_t MsprofInit(uint32_t source, void *data, uint32_t length);
int32_t MsprofFinalize(void);
int32_t MsprofNotifySetDevice(uint32_t chip, uint32_t device, bool open);
int32_t MsprofRegisterCallback(uint32_t module, CommandCallback callback);
int32_t MsprofRegTypeInfo(uint16_t level, uint32_t type, const char *name);
uint64_t MsprofGetHashId(const char *text, size_t length);
uint64_t MsprofSysCycleTime(void);
const char *MsprofGetPath(void);
int32_t MsprofReportApi(uint32_t aging, const ApiRecord *record);
int32_t MsprofReportEvent(uint32_t aging, const ApiRecord *record);
int32_t MsprofReportCompactInfo(uint32_t aging, const void *record, uint32_t length);
int32_t MsprofReportAdditionalInfo(uint32_t aging, const void *record, uint32_t length);

/* The mock driver's own: makes bytes come out of a channel if it is open, and reads the device's counter. */
void mock_channel_write(uint32_t device, uint32_t channel, const void *bytes, size_t size);
uint64_t mock_device_ticks(void);

#ifdef __cplusplus
}
#endif

#endif
