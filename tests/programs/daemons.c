/* Leaves a process behind, in the way that the first argument names. That prints its id, and works
 * for as many milliseconds as the second says. On SIGUSR1 it prints "signalled" and ends. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void end(int number)
{
    (void)number;
    _exit(write(STDOUT_FILENO, "signalled\n", strlen("signalled\n")) < 0);
}

__attribute__((noinline)) static void work_as_daemon(long milliseconds)
{
    while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000)) {
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    }
}

static void leave_parent(void)
{
    if (fork() != 0)
        _exit(3);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const char *way = argv[1];
    signal(SIGUSR1, end);
    if (strcmp(way, "stay") != 0)
        leave_parent();
    if (strcmp(way, "late") == 0)
        usleep(100000);
    if (strcmp(way, "attached") != 0)
        setsid();
    if (strcmp(way, "twice") == 0)
        leave_parent();
    if (strcmp(way, "exec") == 0)
        execl(argv[0], argv[0], "stay", argv[2], NULL);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    work_as_daemon(strtol(argv[2], NULL, 10));
}
