#include "agent/guest/signal_mask.h"

#include <errno.h>
#include <pthread.h>

#include "agent/guest/signal_send.h"
#include "agent/runtime/export.h"
#include "agent/runtime/signals.h"
#include "common/base/system_call.h"

DEFINE_NEXT(pthread_sigmask)
DEFINE_NEXT(sigtimedwait)

/* Which of the two signals a blocked stand-in stands for. 0 is both, as in a full mask. */
static THREAD_LOCAL uint32_t meaning;

static uint64_t our_bit(void)
{
    return signals_bit(signals_number());
}

static uint64_t stand_in_bit(void)
{
    return signals_number() ? signals_bit(SIGSTKFLT) : 0;
}

uint64_t signal_mask_shared_bits(void)
{
    return our_bit() | stand_in_bit();
}

uint64_t signal_mask_for_kernel(uint64_t mask)
{
    return mask & our_bit() ? (mask & ~our_bit()) | stand_in_bit() : mask;
}

static uint64_t as_program_sees(uint64_t mask, uint64_t meant)
{
    uint64_t shared = signal_mask_shared_bits();
    if (!(mask & stand_in_bit()))
        return mask & ~shared;
    return (mask & ~shared) | (meant ? meant : shared);
}

uint64_t signal_mask_of_program(void)
{
    return as_program_sees(signals_change_mask(SIG_BLOCK, 0), meaning);
}

void signal_mask_adopt(uint64_t wanted)
{
    uint64_t before = signals_change_mask(SIG_BLOCK, 0);
    bool is_translated = !(before & our_bit()) && (wanted & signal_mask_shared_bits());
    meaning = (is_translated ? wanted : before) & signal_mask_shared_bits();
    if (before & our_bit())
        signals_restore(signal_mask_for_kernel(before));
}

bool signal_mask_hold_back(const siginfo_t *info, ucontext_t *context)
{
    unsigned long *mask = signals_word(&context->uc_sigmask);
    uint64_t ours = our_bit();
    /* Blocked in the mask to return to, yet delivered: sigsuspend() or the like has opened it. */
    if (!(as_program_sees(*mask, meaning) & ours) || (*mask & ours))
        return false;
    *mask |= ours;
    signal_send_again(info);
    return true;
}

/* Notes what the program wants, and returns the mask to use in place of its own. Every unblocking
 * includes ours, in case a handler that had it masked was left by longjmp. */
static uint64_t note_wish(int how, uint64_t mask)
{
    uint64_t shared = signal_mask_shared_bits();
    uint64_t named = mask & shared;
    bool is_one_of_two = named && named != shared && how != SIG_SETMASK;
    uint64_t other = is_one_of_two ? signal_mask_of_program() & shared & ~named : 0;
    if (how == SIG_UNBLOCK) {
        meaning = other ? other : meaning;
        return (other ? mask & ~shared : signal_mask_for_kernel(mask)) | our_bit();
    }
    if (named && (how == SIG_BLOCK || how == SIG_SETMASK))
        meaning = named | other;
    return signal_mask_for_kernel(mask);
}

long signal_mask_system_call(int how, const uint64_t *mask, uint64_t *old)
{
    uint64_t meant = meaning;
    uint64_t changed = mask ? note_wish(how, *mask) : 0;
    long result = SYSTEM_CALL(SYS_rt_sigprocmask, how, mask ? &changed : NULL, old, sizeof changed);
    if (result == 0 && old)
        *old = as_program_sees(*old, meant);
    return result;
}

static int change_mask(int how, const sigset_t *mask, sigset_t *old)
{
    uint64_t meant = meaning;
    sigset_t changed;
    if (mask) {
        changed = *mask;
        *signals_word(&changed) = note_wish(how, *signals_word(&changed));
    }
    int failure = next_pthread_sigmask()(how, mask ? &changed : NULL, old);
    if (!failure && old)
        *signals_word(old) = as_program_sees(*signals_word(old), meant);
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
    /* It was held back, and so really blocked. */
    if (number > 0 && number == signals_number())
        signals_change_mask(SIG_UNBLOCK, our_bit());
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
