/* Waits for SIGINT, takes a while to clean up, and exits with 40 plus the number of SIGINTs it got. */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static volatile sig_atomic_t interrupts;

static void count(int number) { interrupts += number == SIGINT; }

int main(void) {
    signal(SIGINT, count);
    usleep(100000);
    creat("ready", 0600);
    while (!interrupts) usleep(1000);
    usleep(200000);
    return 40 + interrupts;
}
