/* Prints its id, then the number and value of each signal that it gets, until SIGTERM.
 * With "own_group" it first leaves its process group. With "stoppable", Ctrl-Z stops it. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void echo(int number, siginfo_t *info, void *context)
{
    (void)context;
    dprintf(STDOUT_FILENO, "%d %d\n", number, info->si_code == SI_QUEUE ? info->si_int : 0);
    if (number == SIGTERM)
        _exit(0);
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    struct sigaction action = { .sa_sigaction = echo, .sa_flags = SA_SIGINFO };
    sigfillset(&action.sa_mask);
    for (int number = 1; number <= SIGRTMAX; number++)
        sigaction(number, &action, NULL);
    if (strcmp(way, "own_group") == 0)
        setpgid(0, 0);
    if (strcmp(way, "stoppable") == 0)
        signal(SIGTSTP, SIG_DFL);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    for (;;)
        pause();
}
