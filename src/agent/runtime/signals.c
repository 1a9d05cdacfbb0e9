#include "agent/runtime/signals.h"

#include "agent/runtime/export.h"
#include "common/base/system_call.h"

enum { SI_CODE_TRAP_PERF = 6 };

static int our_signal;
static THREAD_LOCAL bool is_refused;

int signals_number(void)
{
    return our_signal;
}

void signals_set_number(int number)
{
    our_signal = number;
}

bool signals_are_refused(void)
{
    return is_refused;
}

void signals_set_refused(bool value)
{
    is_refused = value;
}

uint64_t signals_change_mask(int how, uint64_t mask)
{
    uint64_t before = 0;
    SYSTEM_CALL(SYS_rt_sigprocmask, how, &mask, &before, sizeof mask);
    return before;
}

uint64_t signals_block_all(void)
{
    return signals_change_mask(SIG_SETMASK, UINT64_MAX);
}

void signals_restore(uint64_t mask)
{
    signals_change_mask(SIG_SETMASK, mask);
}

bool signals_are_ours(const siginfo_t *info, enum signal_cause *cause)
{
    *cause = SIGNAL_FROM_PERF;
    if (info->si_signo != our_signal)
        return false;
    if (info->si_code == SI_TIMER) {
        uint64_t offset = (uintptr_t)info->si_value.sival_ptr - SIGNALS_COOKIE;
        *cause = (enum signal_cause)offset;
        return offset <= SIGNAL_TO_JOIN;
    }
    if (our_signal == SIGURG)
        return info->si_code == POLL_IN;
    /* si_perf_data, which libc's headers may lack, follows the address. */
    uint64_t data;
    memcpy(&data, (const char *)info + offsetof(siginfo_t, si_addr) + sizeof(void *), sizeof data);
    return info->si_code == SI_CODE_TRAP_PERF && data == SIGNALS_COOKIE;
}
