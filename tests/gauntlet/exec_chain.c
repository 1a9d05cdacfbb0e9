/* Survives a failed exec, execs itself 20 times, and last execs with an empty environment,
 * where a leftover timer or pending signal is fatal. A correct profile shows 200 ms in
 * work_after_failed_exec and 400 ms in work_between_execs. */
#include "gauntlet.h"

enum { GENERATIONS = 20 };

/* Long arguments keep exec in the kernel long enough for a sampling period to end there. */
static char padding[100000];

PROFILED static void work_after_failed_exec(void)
{
    burn_ms(200);
}

PROFILED static void work_between_execs(void)
{
    burn_ms(20);
}

PROFILED static void work_in_empty_environment(void)
{
    burn_ms(100);
}

int main(int argc, char **argv)
{
    int generation = argc > 1 ? atoi(argv[1]) : 0;
    if (generation == GENERATIONS) {
        work_in_empty_environment();
        return report_ok();
    }
    if (generation == 0) {
        execl("/nonexistent/program", "program", (char *)NULL);
        CHECK(errno == ENOENT, "failed exec set errno to %d", errno);
        work_after_failed_exec();
    }
    work_between_execs();

    char next_generation[16];
    snprintf(next_generation, sizeof next_generation, "%d", generation + 1);
    memset(padding, 'x', sizeof padding - 1);
    char *arguments[] = { argv[0], next_generation, padding, padding,
                          padding, padding,         padding, NULL };
    char *empty_environment[] = { NULL };
    execve(argv[0], arguments, generation + 1 == GENERATIONS ? empty_environment : environ);
    CHECK(0, "execve: %s", strerror(errno));
}
