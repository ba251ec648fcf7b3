/* Holds 64 MiB, uses 0.3 s of CPU on a thread with a space in its name, and writes 4 MiB to the disk. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void *burn(void *unused) {
    pthread_setname_np(pthread_self(), "hot loop");
    struct timespec used;
    do clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    while (used.tv_sec == 0 && used.tv_nsec < 300000000);
    return unused;
}

int main(void) {
    char *memory = memset(malloc(64 << 20), 1, 64 << 20);
    pthread_t thread;
    pthread_create(&thread, NULL, burn, NULL);
    pthread_join(thread, NULL);
    if (write(creat("written", 0600), memory, 4 << 20) != 4 << 20) return 1;
    usleep(100000);
    return 0;
}
