#include <acl/acl_prof.h>
#include <string.h>

#include "../../../../examples/standin/reporting.h"
#include "support/timing.h"

enum { PER_MILLISECOND = 2000 };

/* The three kinds of record that a kernel launch brings. */
static ApiRecord api = {{RECORD_MAGIC, LEVEL_NODE, 5, 1, 0, 1}, 2, 3};
static struct {
    RecordHeader header;
    char body[232];
} compact = {{RECORD_MAGIC, LEVEL_NODE, 0, 1, 40, 1}, ""}, additional = {{RECORD_MAGIC, LEVEL_NODE, 1, 1, 232, 1}, ""};

static void report_steadily(long count) {
    double start = seconds();
    for (long sent = 0; sent < count; sent += 3) {
        while (sent % (3 * PER_MILLISECOND) == 0 && (seconds() - start) * 1000 < sent / PER_MILLISECOND) usleep(100);
        MsprofReportApi(1, &api);
        MsprofReportCompactInfo(1, &compact, 64);
        MsprofReportAdditionalInfo(1, &additional, 256);
    }
    printf("%ld records at %.2f million a second, peak memory %ld MB\n", count, count / (seconds() - start) / 1e6,
           peak_megabytes());
}

/* Collects into the folder argv[1]. With a number, reports that many at 2 million a second. Without, times calls. */
int main(int argc, char **argv) {
    if (aclprofInit(argv[1], strlen(argv[1])) || aclprofStart(NULL) || MsprofNotifySetDevice(0, 0, true)) return 1;
    if (argc > 2) {
        report_steadily(atol(argv[2]));
    } else {
        TIME("MsprofReportApi, 40 bytes", MsprofReportApi(1, &api));
        TIME("MsprofReportCompactInfo, 64 bytes", MsprofReportCompactInfo(1, &compact, 64));
        TIME("MsprofReportAdditionalInfo, 256 bytes", MsprofReportAdditionalInfo(1, &additional, 256));
    }
    return aclprofStop(NULL) || aclprofFinalize();
}
