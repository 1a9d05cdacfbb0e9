/* Prints its id, and works lightly until there is a file "end": in hot() and a third as long in
 * warm(), both beneath their_caller(). Then it says so, and exits with 7. With an argument it first
 * forks a worker, which prints its id too, and works in child_work(). */
#include <stdbool.h>

#include "gauntlet.h"

PROFILED static void hot(void)
{
    burn_ms(6);
}

PROFILED static void warm(void)
{
    burn_ms(2);
}

PROFILED static void their_caller(void)
{
    hot();
    warm();
}

PROFILED static void child_work(void)
{
    burn_ms(6);
}

int main(int argc, char **argv)
{
    (void)argv;
    bool is_child = argc > 1 && fork() == 0;
    printf("%s %d\n", is_child ? "worker" : "program", getpid());
    fflush(stdout);
    while (access("end", F_OK) != 0) {
        (is_child ? child_work : their_caller)();
        usleep(40000);
    }
    wait(NULL);
    puts("the program is done");
    return 7;
}
