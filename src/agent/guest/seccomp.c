#include "agent/guest/seccomp.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/close_range.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <linux/perf_event.h>
#include <linux/prctl.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>

#include "agent/guest/seccomp_filter.h"
#include "agent/guest/signal_handler.h"
#include "agent/runtime/lifecycle.h"
#include "agent/runtime/memory.h"
#include "agent/runtime/sandbox.h"
#include "agent/runtime/signals.h"
#include "agent/runtime/thread.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"

enum { READ_WRITE = PROT_READ | PROT_WRITE, OWN_CPU_CLOCK = -2, ADDRESS = 4096, DESCRIPTOR = 3 };

#if defined(__x86_64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

/* With the arguments that filters look at. */
struct call {
    int number;
    int arguments[4];
};

static const struct call perf_calls[] = {
    { SYS_perf_event_open, { ADDRESS, 0, -1, -1 } },
    { SYS_ioctl, { DESCRIPTOR, PERF_EVENT_IOC_ENABLE } },
    { SYS_fcntl, { DESCRIPTOR, F_SETOWN_EX } },
    { SYS_fcntl, { DESCRIPTOR, F_SETSIG } },
    { SYS_fcntl, { DESCRIPTOR, F_SETFL, O_ASYNC } },
};

static const struct call thread_calls[] = {
    { SYS_clone, { PRIVATE_FILES_CLONE_FLAGS, ADDRESS } },
    { SYS_close_range, { 0, -1, CLOSE_RANGE_UNSHARE } },
    { SYS_futex, { ADDRESS, FUTEX_WAIT } },
    { SYS_tgkill, { 1, 1 } },
    { SYS_exit, { 0 } },
};

static const struct call watcher_calls[] = {
    { SYS_clone, { PRIVATE_FILES_CLONE_FLAGS & ~(CLONE_FS | CLONE_FILES), ADDRESS } },
    { SYS_close_range, { 0, -1 } },
    { SYS_chdir, { ADDRESS } },
    { SYS_prctl, { PR_SET_NAME } },
    { SYS_prctl, { PR_SET_TIMERSLACK, 1 } },
};

static const struct call watcher_end_calls[] = { { SYS_exit, { 0 } },
                                                 { SYS_futex, { ADDRESS, FUTEX_WAIT } },
                                                 { SYS_tgkill, { 1, 1 } } };
static const struct call task_list_calls[] = { { SYS_getdents64, { DESCRIPTOR } },
                                               { SYS_get_robust_list, { 0 } } };
static const struct call seek_calls[] = { { SYS_lseek, { DESCRIPTOR } } };
static const struct call copy_calls[] = { { SYS_process_vm_readv, { 1 } } };
static const struct call pipe_calls[] = { { SYS_pipe2, { ADDRESS, O_CLOEXEC | O_NONBLOCK } },
                                          { SYS_write, { DESCRIPTOR + 1 } } };
static const struct call usage_calls[] = { { SYS_getrusage, { RUSAGE_THREAD } },
                                           { SYS_mincore, { ADDRESS, ADDRESS } } };
static const struct call flag_calls[] = { { SYS_prctl, { PR_GET_TSC } },
                                          { SYS_prctl, { PR_GET_SECCOMP } } };
static const struct call populate_calls[] = { { SYS_madvise,
                                                { ADDRESS, ADDRESS, MEMORY_POPULATE_ADVICE } } };

static const struct call needed_calls[] = {
    { SYS_rt_sigreturn, { 0 } },
    { SYS_rt_sigprocmask, { -1 } },
    { SYS_rt_sigaction, { SIGTRAP } },
    { SYS_rt_sigtimedwait, { 0 } },
    { SYS_rt_tgsigqueueinfo, { 0 } },
    { SYS_sigaltstack, { 0 } },
    { SYS_clock_gettime, { OWN_CPU_CLOCK } },
    { SYS_clock_getres, { CLOCK_MONOTONIC_COARSE } },
    { SYS_timer_create, { OWN_CPU_CLOCK } },
    { SYS_timer_settime, { 0 } },
    { SYS_timer_delete, { 0 } },
    { SYS_nanosleep, { 0 } },
    { SYS_sched_yield, { 0 } },
    { SYS_membarrier, { MEMBARRIER_CMD_PRIVATE_EXPEDITED } },
    { SYS_futex, { ADDRESS, FUTEX_WAKE_OP_PRIVATE } },
    { SYS_getpid, { 0 } },
    { SYS_gettid, { 0 } },
    { SYS_getuid, { 0 } },
    { SYS_geteuid, { 0 } },
    { SYS_uname, { 0 } },
    { SYS_prctl, { PR_GET_NAME } },
    { SYS_prlimit64, { 0, RLIMIT_FSIZE } },
    { SYS_prlimit64, { 0, RLIMIT_NOFILE } },
    { SYS_mmap, { ADDRESS, ADDRESS, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE } },
    { SYS_mmap, { ADDRESS, ADDRESS, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE } },
    { SYS_mmap, { 0, ADDRESS, PROT_NONE, MAP_SHARED | MAP_NORESERVE | MAP_FIXED } },
    { SYS_mprotect, { ADDRESS, ADDRESS, READ_WRITE } },
    { SYS_madvise, { ADDRESS, ADDRESS, MADV_WILLNEED } },
    { SYS_madvise, { ADDRESS, ADDRESS, MADV_WIPEONFORK } },
    { SYS_madvise, { ADDRESS, ADDRESS, MADV_RANDOM } },
    { SYS_madvise, { ADDRESS, ADDRESS, MADV_DONTNEED } },
    { SYS_madvise, { ADDRESS, ADDRESS, MADV_DONTFORK } },
    { SYS_mremap, { 0 } },
    { SYS_munmap, { 0 } },
    { SYS_openat, { AT_FDCWD, ADDRESS, O_RDONLY | O_CLOEXEC } },
    { SYS_openat, { DESCRIPTOR, ADDRESS, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC } },
    { SYS_openat, { AT_FDCWD, ADDRESS, O_PATH | O_CLOEXEC } },
    { SYS_ftruncate, { DESCRIPTOR } },
    { SYS_read, { DESCRIPTOR } },
    { SYS_fstat, { DESCRIPTOR } },
    { SYS_close, { DESCRIPTOR } },
    { SYS_newfstatat, { AT_FDCWD } },
    { SYS_readlinkat, { AT_FDCWD } },
    { SYS_socket, { AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC } },
    { SYS_connect, { DESCRIPTOR } },
    { SYS_getsockopt, { DESCRIPTOR, SOL_SOCKET, SO_PEERCRED } },
    { SYS_sendmsg, { DESCRIPTOR } },
    { SYS_ppoll, { ADDRESS, 1 } },
    { SYS_recvmsg, { DESCRIPTOR } },
};

static const struct {
    const struct call *calls;
    size_t count;
} calls_of[SANDBOX_PART_COUNT] = {
    [SANDBOX_AGENT] = { needed_calls, COUNT_OF(needed_calls) },
    [SANDBOX_PERF] = { perf_calls, COUNT_OF(perf_calls) },
    [SANDBOX_THREADS] = { thread_calls, COUNT_OF(thread_calls) },
    [SANDBOX_MEMORY_COPY] = { copy_calls, COUNT_OF(copy_calls) },
    [SANDBOX_PIPES] = { pipe_calls, COUNT_OF(pipe_calls) },
    [SANDBOX_USAGE] = { usage_calls, COUNT_OF(usage_calls) },
    [SANDBOX_THREAD_FLAGS] = { flag_calls, COUNT_OF(flag_calls) },
    [SANDBOX_WATCHER] = { watcher_calls, COUNT_OF(watcher_calls) },
    [SANDBOX_WATCHER_END] = { watcher_end_calls, COUNT_OF(watcher_end_calls) },
    [SANDBOX_TASK_LIST] = { task_list_calls, COUNT_OF(task_list_calls) },
    [SANDBOX_SEEK] = { seek_calls, COUNT_OF(seek_calls) },
    [SANDBOX_POPULATE] = { populate_calls, COUNT_OF(populate_calls) },
};

/* A call that only fails is no harm. */
static bool punishes_any(const struct sock_fprog *filter, const struct call *calls, size_t count)
{
    for (const struct call *call = calls; call < calls + count; call++) {
        struct seccomp_data data = { .nr = call->number,
                                     .arch = OWN_ARCHITECTURE,
                                     .instruction_pointer = (uintptr_t)punishes_any };
        for (size_t i = 0; i < COUNT_OF(call->arguments); i++)
            data.args[i] = (uint64_t)call->arguments[i];
        uint32_t action = seccomp_filter_run(filter, &data);
        if (action == SECCOMP_RET_KILL_PROCESS || action < SECCOMP_RET_ERRNO)
            return true;
    }
    return false;
}

/* Returns a bit for each part that the filter takes away. */
static uint32_t judge(uintptr_t address)
{
    struct sock_fprog filter;
    if (!memory_read(address, &filter, sizeof filter))
        return 0;
    uint32_t parts = 0;
    for (enum sandbox_part part = 0; part < SANDBOX_PART_COUNT; part++) {
        if (sandbox_allows(part) &&
            punishes_any(&filter, calls_of[part].calls, calls_of[part].count))
            parts |= 1U << part;
    }
    return parts;
}

/* The watcher is none of the session's threads, but holds the spool for each round of looks. */
static void wait_for_agent(void)
{
    session_wait_for_threads();
    uint64_t mask = signals_block_all();
    gate_close(&session_spool_gate);
    gate_open(&session_spool_gate);
    signals_restore(mask);
}

static void give_up(uint32_t parts)
{
    bool is_fatal = parts & 1U << SANDBOX_AGENT;
    /* After a fork that libc did not see, the other threads are gone, perhaps with the lock. */
    bool has_threads = session->pid && !session_is_borrowed();
    if (has_threads)
        session_lock();
    if (session_last_recording())
        sandbox_warn_later_images(session_last_recording(), parts);
    if (has_threads)
        session_unlock();
    if (session_is_borrowed())
        return;
    if (is_fatal && has_threads)
        session_stop();
    sandbox_forbid(parts);
    if (is_fatal)
        signal_handler_remove();
    else if (has_threads)
        wait_for_agent();
}

void seccomp_before_call(long number, long first, long second, long third)
{
    bool is_prctl = number == SYS_prctl;
    if ((is_prctl && (int)first != PR_SET_SECCOMP) || !sandbox_allows(SANDBOX_AGENT))
        return;
    int saved_errno = errno;
    uint32_t parts = 0;
    if (is_prctl ? second == SECCOMP_MODE_FILTER : (int)first == SECCOMP_SET_MODE_FILTER)
        parts = judge(third);
    else if (is_prctl ? second == SECCOMP_MODE_STRICT
                      : (int)first == SECCOMP_SET_MODE_STRICT && (int)second == 0)
        parts = 1U << SANDBOX_AGENT;
    if (parts)
        give_up(parts);
    errno = saved_errno;
}
