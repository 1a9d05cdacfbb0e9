#include "agent/runtime/signal_mask.h"

#include <errno.h>
#include <pthread.h>

#include "agent/runtime/export.h"
#include "agent/runtime/signals.h"
#include "common/base/system_call.h"

DEFINE_NEXT(pthread_sigmask)
DEFINE_NEXT(sigtimedwait)

static THREAD_LOCAL bool is_blocked_for_program;

void signal_mask_find_originals(void)
{
    next_pthread_sigmask();
    next_sigtimedwait();
}

bool signal_mask_is_blocked(void)
{
    return is_blocked_for_program;
}

void signal_mask_adopt(bool is_blocked)
{
    uint64_t ours = signals_bit(signals_number());
    uint64_t before = 0;
    SYSTEM_CALL(SYS_rt_sigprocmask, SIG_UNBLOCK, &ours, &before, sizeof ours);
    is_blocked_for_program = is_blocked || (before & ours);
}

bool signal_mask_hold_back(const siginfo_t *info, ucontext_t *context)
{
    unsigned long *mask = signals_word(&context->uc_sigmask);
    uint64_t ours = signals_bit(info->si_signo);
    /* Blocked in the mask to return to, yet delivered: sigsuspend() or the like has opened it. */
    if (!is_blocked_for_program || (*mask & ours))
        return false;
    *mask |= ours;
    long pid = SYSTEM_CALL(SYS_getpid);
    if (info->si_code == SI_TKILL)
        SYSTEM_CALL(SYS_rt_tgsigqueueinfo, pid, SYSTEM_CALL(SYS_gettid), info->si_signo, info);
    else if (SYSTEM_CALL(SYS_rt_sigqueueinfo, pid, info->si_signo, info) < 0)
        SYSTEM_CALL(SYS_kill, pid, info->si_signo);
    return true;
}

/* Notes what the program wants of our signal, and returns the mask to use in place of its own.
 * Every unblocking includes ours, in case a handler that had it masked was left by longjmp. */
static uint64_t note_wish(int how, uint64_t mask)
{
    uint64_t ours = signals_bit(signals_number());
    if (how == SIG_SETMASK || ((mask & ours) && (how == SIG_BLOCK || how == SIG_UNBLOCK)))
        is_blocked_for_program = how != SIG_UNBLOCK && (mask & ours);
    return how == SIG_UNBLOCK ? mask | ours : mask & ~ours;
}

static uint64_t as_program_sees(uint64_t mask, bool is_blocked)
{
    uint64_t ours = signals_bit(signals_number());
    return is_blocked ? mask | ours : mask & ~ours;
}

long signal_mask_system_call(int how, const uint64_t *mask, uint64_t *old)
{
    bool was_blocked = is_blocked_for_program;
    uint64_t changed = mask ? note_wish(how, *mask) : 0;
    long result = SYSTEM_CALL(SYS_rt_sigprocmask, how, mask ? &changed : NULL, old, sizeof changed);
    if (result == 0 && old)
        *old = as_program_sees(*old, was_blocked);
    return result;
}

static int change_mask(int how, const sigset_t *mask, sigset_t *old)
{
    bool was_blocked = is_blocked_for_program;
    sigset_t changed;
    if (mask) {
        changed = *mask;
        *signals_word(&changed) = note_wish(how, *signals_word(&changed));
    }
    int failure = next_pthread_sigmask()(how, mask ? &changed : NULL, old);
    if (!failure && old)
        *signals_word(old) = as_program_sees(*signals_word(old), was_blocked);
    return failure;
}

EXPORTED int pthread_sigmask(int how, const sigset_t *mask, sigset_t *old)
{
    return change_mask(how, mask, old);
}

EXPORTED int sigprocmask(int how, const sigset_t *mask, sigset_t *old)
{
    int failure = change_mask(how, mask, old);
    if (failure)
        errno = failure;
    return failure ? -1 : 0;
}

/* One of ours is only ever pending where the wrappers were passed by, and then comes at once. */
static int wait_for_signal(const sigset_t *wanted, siginfo_t *info, const struct timespec *timeout)
{
    siginfo_t received;
    enum signal_cause cause;
    int number;
    do
        number = next_sigtimedwait()(wanted, &received, timeout);
    while (number > 0 && signals_are_ours(&received, &cause));
    if (number > 0 && info)
        *info = received;
    return number;
}

EXPORTED int sigtimedwait(const sigset_t *wanted, siginfo_t *info, const struct timespec *timeout)
{
    return wait_for_signal(wanted, info, timeout);
}

EXPORTED int sigwaitinfo(const sigset_t *wanted, siginfo_t *info)
{
    return wait_for_signal(wanted, info, NULL);
}

EXPORTED int sigwait(const sigset_t *wanted, int *number)
{
    int saved_errno = errno;
    int received;
    do
        received = wait_for_signal(wanted, NULL, NULL);
    while (received < 0 && errno == EINTR);
    int failure = received < 0 ? errno : 0;
    if (!failure)
        *number = received;
    errno = saved_errno;
    return failure;
}
