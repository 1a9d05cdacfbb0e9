/* Work whose size is known: main calls heavy (3 parts), fib(20) and allocate, and a thread calls
 * light (1 part). fib is called 21,891 times; allocate takes 7 blocks of 1,000 bytes and frees 2.
 * Arguments: the turns of a loop in one part, then any of these, in the order in which they happen:
 * "fork" (a child calls in_child, 2 parts), "spawn" (runs a shell), "exec" (starts again, once). */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile long sink;
static void *volatile blocks[7];
static long turns;

#define SPIN(parts)                            \
    for (long i = 0; i < turns * (parts); i++) \
    sink += i

APART static void heavy(void)
{
    SPIN(3);
}

APART static void in_child(void)
{
    SPIN(2);
}

APART static void *light(void *unused)
{
    SPIN(1);
    return unused;
}

APART static long fib(int n)
{
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

APART static void allocate(void)
{
    for (int i = 0; i < 7; i++)
        blocks[i] = malloc(1000);
    free(blocks[0]);
    free(blocks[1]);
}

int main(int argc, char **argv)
{
    turns = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    heavy();
    sink = 20;
    sink = fib((int)sink);
    allocate();
    pthread_t thread;
    pthread_create(&thread, NULL, light, NULL);
    pthread_join(thread, NULL);
    for (int i = 2; i < argc; i++) {
        if (strcmp(argv[i], "fork") == 0 && fork() == 0) {
            in_child();
            _exit(0);
        }
        wait(NULL);
        if (strcmp(argv[i], "spawn") == 0 && system(":") != 0)
            return 1;
        if (strcmp(argv[i], "exec") == 0)
            execl(argv[0], argv[0], argv[1], "fork", NULL);
    }
    return 0;
}
