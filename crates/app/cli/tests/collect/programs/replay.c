/* Reports the host records in the files of its arguments, as the modules once did. It runs under PROFILER_SAMPLECONFIG,
 * while the mock driver serves the device's bytes. The first argument is the device. */
#define _GNU_SOURCE
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "reporting.h"

static void replay_dictionary(FILE *file, bool has_types) {
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, file) > 0;) {
        char *rest, *text = strchr(line, ':') + 1;
        uint64_t key = strtoull(line, &rest, 10);
        text[strcspn(text, "\n")] = 0;
        if (has_types) MsprofRegTypeInfo(key, strtoul(rest + 1, NULL, 10), text);
        if (!has_types) assert(MsprofGetHashId(text, strlen(text)) == key);
    }
}

static void replay_records(FILE *file, const char *name) {
    uint32_t aging = strncmp(name, "aging", 5) == 0;
    size_t size = strstr(name, "api_event") ? 40 : strstr(name, "compact") ? 64 : 256;
    uint64_t record[32];
    while (fread(record, size, 1, file) == 1) {
        if (size == 40) assert(MsprofReportApi(aging, (ApiRecord *)record) == 0);
        if (size == 64) assert(MsprofReportCompactInfo(aging, record, size) == 0);
        if (size == 256) assert(MsprofReportAdditionalInfo(aging, record, size) == 0);
    }
}

int main(int argc, char **argv) {
    assert(MsprofInit(INIT_NOTHING, NULL, 0) == 0 && MsprofNotifySetDevice(0, atoi(argv[1]), true) == 0);
    for (int at = 2; at < argc; at++) {
        FILE *file = fopen(argv[at], "rb");
        const char *name = basename(argv[at]);
        if (strstr(name, "_dic")) replay_dictionary(file, strstr(name, "type_info"));
        if (!strstr(name, "_dic")) replay_records(file, name);
        fclose(file);
    }
    return MsprofFinalize();
}
