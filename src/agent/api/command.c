/* A child that was cloned without an exit signal is invisible to wait(), but exec would give it
 * SIGCHLD back. So such a child stands between the program and the command. Both share the
 * program's memory and the caller's thread-local storage, and therefore make only raw system calls.
 */
#include "agent/api/command.h"

#include <errno.h>
#include <fcntl.h>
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

struct errand {
    _Alignas(16) char stacks[2][CHILD_STACK_BYTES];
    char path[PATH_MAX];
    const char *words[6];
    const char *environment[MAX_VARIABLES];
    int pipe[2];
    int failure;
    bool has_succeeded;
    char message[512];
};

static bool try_path(struct errand *errand, const char *folder, const char *rest)
{
    struct text text = text_over(errand->path, sizeof errand->path);
    text_add(&text, folder);
    text_add(&text, rest);
    struct stat status;
    return stat(errand->path, &status) == 0 && S_ISREG(status.st_mode);
}

/* In the build tree it lies beside the library. Installed, the lean agent is one folder deeper. */
static bool find_command(struct errand *errand)
{
    const char *chosen = secure_getenv("CHIRI_COMMAND");
    if (chosen && *chosen)
        return try_path(errand, chosen, "");
    struct mapping library;
    if (!lines_find_mapping((uintptr_t)find_command, errand->stacks[0], PATH_MAX, &library))
        return false;
    char *slash = strrchr(library.path, '/');
    if (slash)
        *slash = '\0';
    return try_path(errand, library.path, "/chiri") ||
           try_path(errand, library.path, "/" CHIRI_COMMAND_FROM_LIBRARIES "/chiri") ||
           try_path(errand, library.path, "/../" CHIRI_COMMAND_FROM_LIBRARIES "/chiri");
}

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void copy_environment(struct errand *errand)
{
    size_t count = 0;
    for (char **entry = environ; entry && *entry && count + 1 < MAX_VARIABLES; entry++) {
        if (!has_prefix(*entry, "LD_PRELOAD=") && !has_prefix(*entry, RECORDING_VARIABLE "="))
            errand->environment[count++] = *entry;
    }
}

/* Signals stay blocked, so that the Ctrl-C that ends the program does not end the saving too. */
static int become_command(void *state)
{
    struct errand *errand = state;
    SYSTEM_CALL(SYS_dup3, errand->pipe[1], STDERR_FILENO, 0);
    errand->failure =
        (int)-SYSTEM_CALL(SYS_execve, errand->path, errand->words, errand->environment);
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

static void read_message(struct errand *errand)
{
    char surplus[256];
    size_t size = 0;
    for (long count = 1; count > 0;) {
        size_t room = sizeof errand->message - 1 - size;
        count = SYSTEM_CALL(SYS_read, errand->pipe[0], room ? errand->message + size : surplus,
                            room ? room : sizeof surplus);
        size += room && count > 0 ? count : 0;
    }
    if (size > 0 && errand->message[size - 1] == '\n')
        errand->message[size - 1] = '\0';
}

static int go_between(void *state)
{
    struct errand *errand = state;
    const uint64_t default_action[4] = { 0 };
    SYSTEM_CALL(SYS_rt_sigaction, SIGCHLD, default_action, NULL, sizeof(uint64_t));
    replace_descriptors();
    errand->failure = (int)-SYSTEM_CALL(SYS_pipe2, errand->pipe, O_CLOEXEC);
    if (errand->failure)
        return 1;
    int child = __clone(become_command, errand->stacks[1] + CHILD_STACK_BYTES,
                        CLONE_VM | CLONE_VFORK | SIGCHLD, errand);
    if (child < 0) {
        errand->failure = EAGAIN;
        return 1;
    }
    SYSTEM_CALL(SYS_close, errand->pipe[1]);
    read_message(errand);
    int status = 1;
    SYSTEM_CALL(SYS_wait4, child, &status, 0, NULL);
    errand->has_succeeded = status == 0;
    return 0;
}

static void run_and_wait(struct errand *errand)
{
    uint64_t mask = signals_block_all();
    int child = __clone(go_between, errand->stacks[0] + CHILD_STACK_BYTES, CLONE_VM, errand);
    if (child < 0)
        errand->failure = errno;
    signals_restore(mask);
    while (child > 0 && SYSTEM_CALL(SYS_wait4, child, NULL, __WALL, NULL) == -EINTR)
        continue;
}

static int run(struct errand *errand, const char *folder)
{
    static const char kept[] = ". The samples are kept: chiri report ";
    if (!find_command(errand))
        return failure_join(ENOENT,
                            "cannot find the chiri command that belongs to libchiri; install it, "
                            "or set CHIRI_COMMAND to its path",
                            kept, folder, NULL);
    copy_environment(errand);
    run_and_wait(errand);
    if (errand->failure)
        return failure_join(errand->failure, "cannot run ", errand->path, ": ",
                            failure_describe(errand->failure), kept, folder, NULL);
    if (!errand->has_succeeded)
        return failure_join(EIO, errand->message[0] ? errand->message : "the chiri command died",
                            kept, folder, NULL);
    return 0;
}

int command_run(const char *verb, const char *output, const char *folder)
{
    struct errand *errand = system_map_zeroes(sizeof *errand);
    if (!errand)
        return failure_join(ENOMEM, "no memory to save the profile; chiri report ", folder,
                            " reads the samples", NULL);
    const char *words[] = { errand->path, verb, "-o", output, folder, NULL };
    memcpy(errand->words, words, sizeof words);
    int failure = run(errand, folder);
    system_unmap(errand, sizeof *errand);
    return failure;
}
