/* Usage: crowds threads|processes COUNT. Each of them works for a millisecond and allocates one
 * block. The threads are all alive at once. */
#include "gauntlet.h"

#include <spawn.h>

enum { STACK_BYTES = 65536, BLOCK_BYTES = 1000 };

static pthread_barrier_t all_alive;

PROFILED static void work(void)
{
    void *block = malloc(BLOCK_BYTES);
    keep(block);
    burn_ms(1);
    free(block);
}

PROFILED static void *work_in_thread(void *unused)
{
    pthread_barrier_wait(&all_alive);
    work();
    return unused;
}

static void run_threads(unsigned count)
{
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_BYTES);
    pthread_barrier_init(&all_alive, NULL, count);
    for (unsigned i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], &small, work_in_thread, NULL) == 0, "no thread");
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static void run_processes(unsigned count, char *program)
{
    for (unsigned i = 0; i < count; i++) {
        pid_t child;
        CHECK(posix_spawn(&child, program, NULL, NULL, (char *[]){ program, NULL }, environ) == 0 &&
                  wait_for(child) == 0,
              "a child failed");
    }
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        work();
        return 0;
    }
    unsigned count = (unsigned)strtoul(argv[2], NULL, 10);
    if (strcmp(argv[1], "threads") == 0)
        run_threads(count);
    else
        run_processes(count, argv[0]);
    return report_ok();
}
