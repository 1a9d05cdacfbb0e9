#include "agent/runtime/signal_held.h"

#include <sys/signalfd.h>

#include "agent/runtime/export.h"
#include "agent/runtime/signals.h"
#include "common/base/system_call.h"

DEFINE_NEXT(signalfd)

/* A forked child inherits this but no pending signal, and has another thread id. */
static THREAD_LOCAL struct {
    pid_t receiver;
    pid_t sender;
    uid_t user;
} held;

static _Atomic bool has_lost_track;

void signal_held_find_originals(void)
{
    next_signalfd();
}

/* Samples wait in their thread's queue, so they displace no signal for the whole process. */
void signal_held_send_again(const siginfo_t *info)
{
    long pid = SYSTEM_CALL(SYS_getpid);
    if (info->si_code == SI_TKILL) {
        held.receiver = (pid_t)SYSTEM_CALL(SYS_gettid);
        held.sender = info->si_pid;
        held.user = info->si_uid;
        SYSTEM_CALL(SYS_rt_tgsigqueueinfo, pid, held.receiver, info->si_signo, info);
    } else if (SYSTEM_CALL(SYS_rt_sigqueueinfo, pid, info->si_signo, info) < 0) {
        SYSTEM_CALL(SYS_kill, pid, info->si_signo);
    }
}

void signal_held_receive(siginfo_t *info)
{
    if (LIKELY(!held.receiver) || held.receiver != SYSTEM_CALL(SYS_gettid))
        return;
    held.receiver = 0;
    enum signal_cause cause;
    if (has_lost_track || !signals_are_ours(info, &cause))
        return;
    info->si_code = SI_TKILL;
    info->si_pid = held.sender;
    info->si_uid = held.user;
    info->si_value.sival_ptr = NULL;
}

void signal_held_lose_track(void)
{
    has_lost_track = true;
}

EXPORTED int signalfd(int descriptor, const sigset_t *mask, int flags)
{
    int result = next_signalfd()(descriptor, mask, flags);
    if (result >= 0 && (mask->__val[0] & (signals_bit(SIGTRAP) | signals_bit(SIGURG))))
        signal_held_lose_track();
    return result;
}
