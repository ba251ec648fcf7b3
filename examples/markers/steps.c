/* npuprof install PREFIX
 * cc -I PREFIX/include steps.c -o steps -ldl
 * npuprof --msproftx=on ./steps */
#include <npuprof/mstx.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    mstxDomainHandle_t input = mstxDomainCreateA("input");
    mstxMarkA("ready", NULL);
    for (int step = 0; step < 3; step++) {
        char name[32];
        snprintf(name, sizeof name, "step %d", step);
        mstxRangeId whole = mstxRangeStartA(name, NULL);

        mstxRangeId loading = mstxDomainRangeStartA(input, "load batch", NULL);
        usleep(2000);
        mstxDomainRangeEnd(input, loading);

        usleep(5000);
        mstxRangeEnd(whole);
    }
    return 0;
}
