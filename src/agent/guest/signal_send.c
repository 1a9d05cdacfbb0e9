#include "agent/guest/signal_send.h"

#include <errno.h>

#include "agent/runtime/export.h"
#include "agent/runtime/signals.h"
#include "agent/runtime/thread.h"
#include "common/base/system_call.h"

DEFINE_NEXT(raise)

/* Samples wait in their threads' queues, and so are not in the way of this. */
static void send_to_process(const siginfo_t *info)
{
    long pid = SYSTEM_CALL(SYS_getpid);
    if (SYSTEM_CALL(SYS_rt_sigqueueinfo, pid, info->si_signo, info) < 0)
        SYSTEM_CALL(SYS_kill, pid, info->si_signo);
}

static bool is_really_blocked(void)
{
    return signals_change_mask(SIG_BLOCK, 0) & signals_bit(signals_number());
}

/* The thread's queue is read before the process's. */
static bool take_pending(siginfo_t *info)
{
    uint64_t wanted = signals_bit(signals_number());
    struct timespec no_wait = { 0 };
    return SYSTEM_CALL(SYS_rt_sigtimedwait, &wanted, info, &no_wait, sizeof wanted) > 0;
}

void signal_send_discard_pending(void)
{
    siginfo_t info;
    while (is_really_blocked() && take_pending(&info))
        continue;
}

/* A signal that was aimed at the thread would merge with the one to come. */
static void empty_thread_queue(void)
{
    siginfo_t info = { 0 };
    enum signal_cause cause;
    while (take_pending(&info)) {
        if (info.si_code != SI_TKILL && !signals_are_ours(&info, &cause)) {
            send_to_process(&info);
            return;
        }
    }
}

static void empty_queue_and_send(const siginfo_t *info)
{
    empty_thread_queue();
    SYSTEM_CALL(SYS_rt_tgsigqueueinfo, SYSTEM_CALL(SYS_getpid), SYSTEM_CALL(SYS_gettid),
                info->si_signo, info);
}

static void send_with_clocks_paused(void *info)
{
    int saved_errno = errno;
    struct thread *thread = thread_enter();
    if (thread)
        FEATURES_CALL(pause_signals, thread);
    empty_queue_and_send(info);
    if (thread) {
        FEATURES_CALL(resume_signals, thread);
        thread_leave(thread);
    }
    errno = saved_errno;
}

void signal_send_again(const siginfo_t *info)
{
    struct thread *thread = current_thread;
    if (info->si_code != SI_TKILL)
        send_to_process(info);
    else if (thread && !thread->is_busy && !session_is_borrowed())
        thread_call_on_work_stack(thread, send_with_clocks_paused, (void *)info);
    else
        empty_queue_and_send(info);
}

__attribute__((noinline)) static int raise_past_samples(int number)
{
    siginfo_t info = { .si_signo = number, .si_code = SI_TKILL };
    info.si_pid = (pid_t)SYSTEM_CALL(SYS_getpid);
    info.si_uid = (uid_t)SYSTEM_CALL(SYS_getuid);
    uint64_t mask = signals_block_all();
    signal_send_again(&info);
    signals_restore(mask);
    return 0;
}

/* Crash handlers raise their signal again, after work that is long enough for a sample. */
EXPORTED int raise(int number)
{
    bool is_blocked = number > 0 && number == signals_number() && is_really_blocked();
    return is_blocked ? raise_past_samples(number) : next_raise()(number);
}
