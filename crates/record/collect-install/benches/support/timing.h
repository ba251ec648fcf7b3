/* Times a call as a program sees it: in bursts that fit its thread's ring, with pauses in which the writer catches up. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { BURSTS = 101, BURST = 10000 };

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

#define TIME(label, call)                                                                                \
    do {                                                                                                 \
        double ns[BURSTS];                                                                               \
        for (int burst = 0; burst < BURSTS; burst++) {                                                   \
            double start = seconds();                                                                    \
            for (int repeat = 0; repeat < BURST; repeat++) call;                                         \
            ns[burst] = (seconds() - start) * 1e9 / BURST;                                               \
            usleep(10000);                                                                               \
        }                                                                                                \
        qsort(ns, BURSTS, sizeof *ns, ascending);                                                        \
        printf("%-38s %6.1f ns median, %6.1f ns 90th percentile\n", label, ns[BURSTS / 2], ns[BURSTS * 9 / 10]); \
    } while (0)

static long peak_megabytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
}
