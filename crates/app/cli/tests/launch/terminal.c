/* Runs a command on a terminal of its own, types the first byte of stdin on it, and exits as the command does. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int keyboard = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC), status;
    char key;
    if (argc < 2 || keyboard < 0 || grantpt(keyboard) || unlockpt(keyboard)) return 100;
    if (fork() == 0) {
        setsid();
        dup2(open(ptsname(keyboard), O_RDWR), STDIN_FILENO);
        execv(argv[1], argv + 1);
        return 101;
    }
    if (read(STDIN_FILENO, &key, 1) != 1 || write(keyboard, &key, 1) != 1 || wait(&status) < 0) return 102;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 103;
}
