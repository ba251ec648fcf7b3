/* Just enough of libruntime.so for markers on a stream: it logs the call. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int32_t rtProfilerTraceEx(unsigned long id, unsigned long model, uint16_t tag, void *stream) {
    FILE *log = fopen(getenv("MOCK_LOG"), "a");
    fprintf(log, "{\"runtime\":\"rtProfilerTraceEx\",\"id\":%lu,\"model\":\"0x%lx\",\"tag\":%u}\n", id, model, tag);
    fclose(log);
    return stream == (void *)8 ? 0 : 1;
}
