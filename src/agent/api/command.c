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
#include "common/spool/host.h"

enum {
    CHILD_STACK_BYTES = 32 * 1024,
    MAX_VARIABLES = 8192,
    DESCRIPTORS_TO_CLOSE = 1024,
    MAX_WORDS = 96
};

#define NO_COMMAND                                                                                 \
    "cannot find the chiri command that belongs to libchiri; install it, or set CHIRI_COMMAND to " \
    "its path"

struct launch {
    _Alignas(16) char stacks[2][CHILD_STACK_BYTES];
    char path[PATH_MAX];
    const char *words[MAX_WORDS];
    const char *environment[MAX_VARIABLES];
    int pipe[2];
    int socket; /* of a command that runs on */
    bool is_awaited;
    int intermediate;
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
    char *slash = strrchr((char *)library.path, '/'); /* it lies in our own buffer */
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

/* `extra` may be NULL. */
static void copy_environment(struct launch *launch, const char *extra)
{
    size_t count = 0;
    if (extra)
        launch->environment[count++] = extra;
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
    if (launch->pipe[1])
        SYSTEM_CALL(SYS_dup3, launch->pipe[1], STDERR_FILENO, 0);
    launch->failure =
        (int)-SYSTEM_CALL(SYS_execve, launch->path, launch->words, launch->environment);
    return 1;
}

static void close_from(int first)
{
    if (SYSTEM_CALL(SYS_close_range, first, ~0U, 0) < 0) {
        for (int descriptor = first; descriptor < DESCRIPTORS_TO_CLOSE; descriptor++)
            SYSTEM_CALL(SYS_close, descriptor);
    }
}

/* Fills the lowest free descriptor. */
static void open_nothing(void)
{
    if (SYSTEM_CALL(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR) < 0)
        SYSTEM_CALL(SYS_openat, AT_FDCWD, "/", O_RDONLY);
}

/* Leaves the standard three on /dev/null, and no other: none of the program's is held open. */
static void replace_descriptors(void)
{
    close_from(0);
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        open_nothing();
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
        return failure_join(ENOENT, NO_COMMAND, kept, folder, NULL);
    copy_environment(launch, NULL);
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

static struct launch *started;

/* The command is left an orphan, unless the program would adopt it and find it in its wait(). */
static int start_from_intermediate_child(void *state)
{
    struct launch *launch = state;
    SYSTEM_CALL(SYS_prctl, PR_SET_NAME, "chiri");
    SYSTEM_CALL(SYS_dup3, launch->socket, STDIN_FILENO, 0);
    SYSTEM_CALL(SYS_fcntl, STDIN_FILENO, F_SETFD, 0);
    bool has_errors = SYSTEM_CALL(SYS_fcntl, STDERR_FILENO, F_GETFD) == 0;
    close_from(STDERR_FILENO + has_errors);
    SYSTEM_CALL(SYS_close, STDOUT_FILENO);
    for (int descriptor = has_errors; descriptor < STDERR_FILENO; descriptor++)
        open_nothing();
    int child = __clone(exec_command, launch->stacks[1] + CHILD_STACK_BYTES,
                        CLONE_VM | CLONE_VFORK | SIGCHLD, launch);
    launch->failure = child < 0 ? EAGAIN : launch->failure;
    close_from(0);
    if (child > 0 && (launch->is_awaited || launch->failure))
        SYSTEM_CALL(SYS_wait4, child, NULL, 0, NULL);
    /* The thread whose storage it shares may be gone, so it returns through no code of libc. */
    return (int)SYSTEM_CALL(SYS_exit, 0);
}

static bool adopts_orphans(void)
{
    int is_reaper = 0;
    SYSTEM_CALL(SYS_prctl, PR_GET_CHILD_SUBREAPER, &is_reaper);
    return is_reaper || SYSTEM_CALL(SYS_getpid) == 1;
}

void command_release(bool has_ended)
{
    long result = 1;
    while (started && started->intermediate > 0 &&
           (result = SYSTEM_CALL(SYS_wait4, started->intermediate, NULL,
                                 __WALL | (has_ended ? 0 : WNOHANG), NULL)) == -EINTR)
        continue;
    /* A child that still waits needs its stack. */
    if (started && result != 0)
        system_unmap(started, sizeof *started);
    started = NULL;
}

int command_start(const char *const *words, int socket)
{
    struct launch *launch = started = system_map_zeroes(sizeof *launch);
    if (!launch)
        return failure_set(ENOMEM, "no memory to start the chiri command");
    if (!find_command(launch))
        return failure_set(ENOENT, NO_COMMAND);
    launch->words[0] = launch->path;
    for (size_t i = 0; words[i]; i++) {
        if (i + 2 == MAX_WORDS)
            return failure_set(EINVAL, "there are too many tags");
        launch->words[i + 1] = words[i];
    }
    copy_environment(launch, HOST_VARIABLE "=1");
    launch->socket = socket;
    launch->is_awaited = adopts_orphans();
    uint64_t mask = signals_block_all();
    launch->intermediate =
        __clone(start_from_intermediate_child, launch->stacks[0] + CHILD_STACK_BYTES,
                CLONE_VM | (launch->is_awaited ? 0 : CLONE_VFORK), launch);
    int failure = launch->intermediate < 0 ? errno : launch->failure;
    signals_restore(mask);
    if (launch->intermediate > 0 && !launch->is_awaited) {
        SYSTEM_CALL(SYS_wait4, launch->intermediate, NULL, __WALL, NULL);
        launch->intermediate = 0;
    }
    return failure ? failure_join(failure, "cannot run ", launch->path, ": ",
                                  failure_describe(failure), NULL)
                   : 0;
}
