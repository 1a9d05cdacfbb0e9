/* A child that was cloned without an exit signal is invisible to wait(), but exec would give it
 * SIGCHLD back. So such a child starts the command and waits for it. Both share the
 * program's memory and the caller's thread-local storage, and therefore make only raw system calls.
 */
#include "agent/api/command.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/prctl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/api/failure.h"
#include "agent/runtime/lines.h"
#include "agent/runtime/real_libc.h"
#include "agent/runtime/signals.h"
#include "common/base/system_call.h"

enum { CHILD_STACK_BYTES = 32 * 1024, MAX_VARIABLES = 8192, DESCRIPTORS_TO_CLOSE = 1024 };

struct launch {
    _Alignas(16) char stacks[2][CHILD_STACK_BYTES];
    char path[PATH_MAX];
    const char *words[6];
    const char *environment[MAX_VARIABLES];
    int pipe[2];
    int failure;
    bool has_succeeded;
    char message[512];
};

static bool try_path(struct launch *launch, const char *folder, const char *rest)
{
    struct text text = text_over(launch->path, sizeof launch->path);
    text_add(&text, folder);
    text_add(&text, rest);
    struct stat status;
    return stat(launch->path, &status) == 0 && S_ISREG(status.st_mode);
}

/* In the build tree it lies beside the library. Installed, the lean agent is one folder deeper. */
static bool find_command(struct launch *launch)
{
    const char *chosen = secure_getenv("CHIRI_COMMAND");
    if (chosen && *chosen)
        return try_path(launch, chosen, "");
    struct mapping library;
    if (!lines_find_mapping((uintptr_t)find_command, launch->stacks[0], PATH_MAX, &library))
        return false;
    char *slash = strrchr(library.path, '/');
    if (slash)
        *slash = '\0';
    return try_path(launch, library.path, "/chiri") ||
           try_path(launch, library.path, "/" CHIRI_COMMAND_FROM_LIBRARIES "/chiri") ||
           try_path(launch, library.path, "/../" CHIRI_COMMAND_FROM_LIBRARIES "/chiri");
}

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void copy_environment(struct launch *launch)
{
    size_t count = 0;
    for (char **entry = environ; entry && *entry && count + 1 < MAX_VARIABLES; entry++) {
        if (!has_prefix(*entry, "LD_PRELOAD=") && !has_prefix(*entry, RECORDING_VARIABLE "="))
            launch->environment[count++] = *entry;
    }
}

/* Signals stay blocked, so that the Ctrl-C that ends the program does not end the saving too. */
static int exec_command(void *state)
{
    struct launch *launch = state;
    /* The loader reads the counter. */
    if (real_libc_avoids_vdso())
        SYSTEM_CALL(SYS_prctl, PR_SET_TSC, PR_TSC_ENABLE);
    SYSTEM_CALL(SYS_dup3, launch->pipe[1], STDERR_FILENO, 0);
    launch->failure =
        (int)-SYSTEM_CALL(SYS_execve, launch->path, launch->words, launch->environment);
    return 1;
}

/* Leaves the standard three on /dev/null, and no other: none of the program's is held open. */
static void replace_descriptors(void)
{
    if (SYSTEM_CALL(SYS_close_range, 0, ~0U, 0) < 0) {
        for (int descriptor = 0; descriptor < DESCRIPTORS_TO_CLOSE; descriptor++)
            SYSTEM_CALL(SYS_close, descriptor);
    }
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++) {
        if (SYSTEM_CALL(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR) < 0)
            SYSTEM_CALL(SYS_openat, AT_FDCWD, "/", O_RDONLY);
    }
}

static void read_message(struct launch *launch)
{
    char surplus[256];
    size_t size = 0;
    for (long count = 1; count > 0;) {
        size_t room = sizeof launch->message - 1 - size;
        count = SYSTEM_CALL(SYS_read, launch->pipe[0], room ? launch->message + size : surplus,
                            room ? room : sizeof surplus);
        size += room && count > 0 ? count : 0;
    }
    if (size > 0 && launch->message[size - 1] == '\n')
        launch->message[size - 1] = '\0';
}

static int run_intermediate_child(void *state)
{
    struct launch *launch = state;
    const uint64_t default_action[4] = { 0 };
    SYSTEM_CALL(SYS_rt_sigaction, SIGCHLD, default_action, NULL, sizeof(uint64_t));
    replace_descriptors();
    launch->failure = (int)-SYSTEM_CALL(SYS_pipe2, launch->pipe, O_CLOEXEC);
    if (launch->failure)
        return 1;
    int child = __clone(exec_command, launch->stacks[1] + CHILD_STACK_BYTES,
                        CLONE_VM | CLONE_VFORK | SIGCHLD, launch);
    if (child < 0) {
        launch->failure = EAGAIN;
        return 1;
    }
    SYSTEM_CALL(SYS_close, launch->pipe[1]);
    read_message(launch);
    int status = 1;
    SYSTEM_CALL(SYS_wait4, child, &status, 0, NULL);
    launch->has_succeeded = status == 0;
    return 0;
}

static void run_and_wait(struct launch *launch)
{
    uint64_t mask = signals_block_all();
    int child =
        __clone(run_intermediate_child, launch->stacks[0] + CHILD_STACK_BYTES, CLONE_VM, launch);
    if (child < 0)
        launch->failure = errno;
    signals_restore(mask);
    while (child > 0 && SYSTEM_CALL(SYS_wait4, child, NULL, __WALL, NULL) == -EINTR)
        continue;
}

static int run(struct launch *launch, const char *folder)
{
    static const char kept[] = ". The samples are kept: chiri report ";
    if (!find_command(launch))
        return failure_join(ENOENT,
                            "cannot find the chiri command that belongs to libchiri; install it, "
                            "or set CHIRI_COMMAND to its path",
                            kept, folder, NULL);
    copy_environment(launch);
    run_and_wait(launch);
    if (launch->failure)
        return failure_join(launch->failure, "cannot run ", launch->path, ": ",
                            failure_describe(launch->failure), kept, folder, NULL);
    if (!launch->has_succeeded)
        return failure_join(EIO, launch->message[0] ? launch->message : "the chiri command died",
                            kept, folder, NULL);
    return 0;
}

int command_run(const char *verb, const char *output, const char *folder)
{
    struct launch *launch = system_map_zeroes(sizeof *launch);
    if (!launch)
        return failure_join(ENOMEM, "no memory to save the profile; chiri report ", folder,
                            " reads the samples", NULL);
    const char *words[] = { launch->path, verb, "-o", output, folder, NULL };
    memcpy(launch->words, words, sizeof words);
    int failure = run(launch, folder);
    system_unmap(launch, sizeof *launch);
    return failure;
}
