#include <npuprof/mstx.h>
#include <pthread.h>

#include "support/timing.h"

enum { THREADS = 8 };
static long each;

static void *flood(void *unused) {
    for (long marker = 0; marker < each; marker++) mstxMarkA("decode step", NULL);
    return unused;
}

/* With a number, floods that many marks from eight threads. Without, times single calls. */
int main(int argc, char **argv) {
    if (argc > 1) {
        pthread_t threads[THREADS];
        each = atol(argv[1]) / THREADS;
        double start = seconds();
        for (int thread = 0; thread < THREADS; thread++) pthread_create(&threads[thread], NULL, flood, NULL);
        for (int thread = 0; thread < THREADS; thread++) pthread_join(threads[thread], NULL);
        printf("%s marks from %d threads: %.2f s, peak memory %ld MB\n", argv[1], THREADS, seconds() - start,
               peak_megabytes());
        return 0;
    }
    mstxDomainHandle_t kept = mstxDomainCreateA("kept"), excluded = mstxDomainCreateA("excluded");
    TIME("mark, recorded", mstxDomainMarkA(kept, "decode step", NULL));
    TIME("mark, filtered out", mstxDomainMarkA(excluded, "decode step", NULL));
    TIME("range start and end, recorded", mstxDomainRangeEnd(kept, mstxDomainRangeStartA(kept, "decode step", NULL)));
    TIME("range start and end, filtered out",
         mstxDomainRangeEnd(excluded, mstxDomainRangeStartA(excluded, "decode step", NULL)));
    return 0;
}
