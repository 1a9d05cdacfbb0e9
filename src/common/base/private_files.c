#include "common/base/private_files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/system_call.h"

/* clone(), under a name that no sanitizer or wrapper takes. */
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

enum {
    WAITER_STACK_BYTES = 512,
    DESCRIPTORS_NEEDED = 4,
    NAP_NS = 20000,
    MOST_NAPS = 5000,
    RECENT_HELPERS = 64,
};

struct job {
    void (*function)(void *);
    void *argument;
    bool shares_table;
    bool holds_files;
    bool is_done;
    pid_t tid;
    _Atomic pid_t running_tid; /* the kernel clears it when the helper ends */
};

static __thread __attribute__((tls_model("initial-exec"))) bool is_private;
static bool is_enabled;
static bool is_known_alone;
static _Atomic bool are_helpers_forbidden;
static _Atomic bool is_table_shared;
static _Atomic uint32_t started_count;
static _Atomic pid_t recent_tids[RECENT_HELPERS];
static _Atomic int helper_count;
static _Atomic int64_t helper_ns;
/* Helpers with copies of the program's descriptors, and their process: libc misses some forks. */
static _Atomic int holder_count;
static _Atomic pid_t holders_pid;

void private_files_enable(void)
{
    is_enabled = true;
}

void private_files_adopt_thread(void)
{
    is_private = true;
}

void private_files_forbid_helpers(void)
{
    are_helpers_forbidden = true;
}

void private_files_note_sharing(void)
{
    is_table_shared = true;
}

void private_files_note_alone(bool is_alone)
{
    is_known_alone = is_alone;
}

void private_files_reset(void)
{
    helper_count = holder_count = 0;
}

int64_t private_files_helper_ns(void)
{
    return helper_ns;
}

/* libc knows nothing of raw clones, and does not notice that threads have ended. */
bool private_files_is_only_thread(void)
{
    enum { LINKS_OF_EMPTY_FOLDER = 2 };
    /* The first thread counts even after its end. */
    if (SYSTEM_CALL(SYS_gettid) != SYSTEM_CALL(SYS_getpid))
        return false;
    struct stat status = { 0 };
    if (SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &status, 0) < 0)
        return __libc_single_threaded;
    return status.st_nlink == LINKS_OF_EMPTY_FOLDER + 1;
}

static bool has_free_descriptors(void)
{
    struct rlimit limit = { 0 };
    long lowest = SYSTEM_CALL(SYS_openat, AT_FDCWD, "/", O_PATH | O_CLOEXEC);
    if (lowest < 0)
        return false;
    SYSTEM_CALL(SYS_close, lowest);
    SYSTEM_CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    return (rlim_t)lowest + DESCRIPTORS_NEEDED <= limit.rlim_cur;
}

static void nap(int64_t ns)
{
    struct timespec duration = clock_timespec(ns);
    SYSTEM_CALL(SYS_nanosleep, &duration, NULL);
}

void private_files_count_holders(int change)
{
    if (change > 0)
        holders_pid = (pid_t)SYSTEM_CALL(SYS_getpid);
    holder_count += change;
}

static void set_holding(struct job *job, bool holds_files)
{
    private_files_count_holders(holds_files - job->holds_files);
    job->holds_files = holds_files;
}

void private_files_after_close(void)
{
    if (LIKELY(holder_count == 0) || holders_pid != SYSTEM_CALL(SYS_getpid))
        return;
    for (int naps = 0; naps < MOST_NAPS && holder_count > 0; naps++)
        nap(NAP_NS);
}

/* The kernel copies the first 64 descriptors to the new table, and only then closes them. */
static int do_job(void *state)
{
    struct job *job = state;
    set_holding(job, true);
    if (SYSTEM_CALL(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) == 0)
        set_holding(job, false);
    else if (job->shares_table)
        return 0;
    job->function(job->argument);
    job->is_done = true;
    helper_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    return 0;
}

/* The helper's stack begins just below this frame, so the wait must call no function. */
__attribute__((noinline)) static int start_and_join(struct job *job, int flags)
{
    uintptr_t stack = align_down((uintptr_t)__builtin_frame_address(0) - WAITER_STACK_BYTES, 16);
    job->shares_table = flags & CLONE_FILES;
    job->tid = __clone(do_job, (void *)stack, flags, job, &job->running_tid,
                       __builtin_thread_pointer(), &job->running_tid);
    if (job->tid < 0)
        return errno;
    for (pid_t tid; (tid = job->running_tid);)
        SYSTEM_CALL(SYS_futex, &job->running_tid, FUTEX_WAIT, tid, NULL);
    return 0;
}

/* The kernel wakes the caller before the helper has left the process, and until then calls that
 * need a single thread, such as unshare(CLONE_NEWUSER), fail. A tracer may be slow to reap it. */
static void wait_until_gone(pid_t tid)
{
    long pid = SYSTEM_CALL(SYS_getpid);
    for (int naps = 0; naps < MOST_NAPS && SYSTEM_CALL(SYS_tgkill, pid, tid, 0) == 0; naps++)
        nap(NAP_NS);
}

static int run_helper(struct job *job, bool is_alone)
{
    if (are_helpers_forbidden)
        return EPERM;
    int saved_errno = errno;
    char selected = system_call_open_selector();
    helper_count++;
    uint32_t number = started_count++;
    int failure = start_and_join(job, PRIVATE_FILES_CLONE_FLAGS);
    /* Without close_range(), before Linux 5.9, the helper works in a copy of the table. */
    if (!failure && !job->is_done) {
        set_holding(job, true);
        failure = start_and_join(job, PRIVATE_FILES_CLONE_FLAGS & ~CLONE_FILES);
    }
    if (!failure && (is_alone || job->holds_files))
        wait_until_gone(job->tid);
    set_holding(job, false);
    if (!failure)
        recent_tids[number % RECENT_HELPERS] = job->tid;
    helper_count--;
    system_call_restore_selector(selected);
    errno = saved_errno;
    /* The program's filter may end the helper alone. */
    return failure || job->is_done ? failure : EPERM;
}

static int run(void (*function)(void *), void *argument, bool prefers_helper)
{
    if (!is_enabled || is_private) {
        function(argument);
        return 0;
    }
    uint64_t all = UINT64_MAX;
    uint64_t mask = 0;
    SYSTEM_CALL(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    is_private = true;
    struct job job = { .function = function, .argument = argument };
    bool is_alone = is_known_alone || private_files_is_only_thread();
    bool may_be_direct = is_alone && !is_table_shared;
    int failure = 0;
    if (prefers_helper || !may_be_direct || !has_free_descriptors())
        failure = run_helper(&job, is_alone);
    if (!job.is_done && may_be_direct) {
        function(argument);
        failure = 0;
    }
    is_private = false;
    SYSTEM_CALL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    return failure;
}

int private_files_run(void (*function)(void *), void *argument)
{
    return run(function, argument, false);
}

int private_files_run_in_helper(void (*function)(void *), void *argument)
{
    return run(function, argument, true);
}

uint32_t private_files_helpers_started(void)
{
    return started_count;
}

uint32_t private_files_wait_for_helpers(void)
{
    uint32_t started = started_count;
    for (int naps = 0; naps < MOST_NAPS && helper_count > 0; naps++)
        nap(NAP_NS);
    for (size_t i = 0; i < RECENT_HELPERS; i++) {
        pid_t tid = recent_tids[i];
        if (tid && !are_helpers_forbidden) {
            wait_until_gone(tid);
            atomic_compare_exchange_strong(&recent_tids[i], &tid, 0);
        }
    }
    return started;
}
