/* Does what CANN's runtime does for a program that sets device 0, and holds the device until the file `end` exists. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdbool.h>
#include <unistd.h>

int main(void) {
    void *library = dlopen("libprofapi.so", RTLD_NOW);
    if (!library) return 9;
    int (*init)(unsigned, void *, unsigned) = dlsym(library, "MsprofInit");
    int (*set_device)(unsigned, unsigned, bool) = dlsym(library, "MsprofNotifySetDevice");
    int (*finalize)(void) = dlsym(library, "MsprofFinalize");
    if (init(255, 0, 0) || set_device(0, 0, true)) return 8;
    creat("ready", 0600);
    for (int waits = 0; waits < 3000 && access("end", F_OK); waits++) usleep(10000);
    return finalize();
}
