/* With "kill", "abort" or "_exit": works, prints ok and dies that way. With no argument: runs all
 * three as children and checks their status. A correct profile shows, for each death, 300 ms and
 * 1,000 unfreed allocations of 1,000 bytes in work_before_death. */
#include "gauntlet.h"
#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>

PROFILED static void work_before_death(void)
{
    for (int i = 0; i < 1000; i++)
        keep(malloc(1000));
    burn_ms(300);
}

static void die(const char *manner)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
    if (strcmp(manner, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(manner, "abort") == 0)
        abort();
    _exit(0);
}

static void expect_death(char *program, char *manner, int expected_signal)
{
    posix_spawn_file_actions_t silence;
    posix_spawn_file_actions_init(&silence);
    posix_spawn_file_actions_addopen(&silence, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    int error =
        posix_spawn(&child, program, &silence, NULL, (char *[]){ program, manner, NULL }, environ);
    CHECK(error == 0, "posix_spawn: %s", strerror(error));
    posix_spawn_file_actions_destroy(&silence);

    int status = wait_for(child);
    CHECK((status & ~WCOREFLAG) == expected_signal, "%s ended with status %#x", manner, status);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        work_before_death();
        report_ok();
        die(argv[1]);
    }
    expect_death(argv[0], "kill", SIGKILL);
    expect_death(argv[0], "abort", SIGABRT);
    expect_death(argv[0], "_exit", 0);
    return report_ok();
}
