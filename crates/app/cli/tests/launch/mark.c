/* Makes one mark for each argument, in the domain of that name. At "stay" it waits for a minute instead. */
#include <npuprof/mstx.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "stay") == 0) sleep(60);
        else if (strcmp(argv[i], "default") == 0) mstxMarkA(argv[i], NULL);
        else mstxDomainMarkA(mstxDomainCreateA(argv[i]), argv[i], NULL);
    }
    return 0;
}
