#include "agent/runtime/timer.h"

#include "agent/runtime/signals.h"
#include "common/base/clock.h"
#include "common/base/system_call.h"

/* Shorter than any tick. */
enum { INTERVAL_NS = 100 * NS_PER_US };

int timer_start(uint32_t tid, enum signal_cause cause, bool repeats)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID,
        .sigev_signo = signals_number(),
        .sigev_value.sival_ptr = (void *)(uintptr_t)(SIGNALS_COOKIE + cause),
        ._sigev_un._tid = (pid_t)tid,
    };
    int id = 0;
    long result =
        SYSTEM_CALL(SYS_timer_create, timer_thread_clock(tid, CPU_CLOCK_TICKS), &event, &id);
    if (result < 0)
        return (int)result;
    struct itimerspec times = { .it_value.tv_nsec = 1,
                                .it_interval.tv_nsec = repeats ? INTERVAL_NS : 0 };
    SYSTEM_CALL(SYS_timer_settime, id, 0, &times, NULL);
    return id;
}

void timer_postpone(int id, int64_t ticks_ns)
{
    struct itimerspec times = { .it_value = clock_timespec(ticks_ns),
                                .it_interval.tv_nsec = INTERVAL_NS };
    SYSTEM_CALL(SYS_timer_settime, id, 0, &times, NULL);
}

void timer_stop(int id)
{
    SYSTEM_CALL(SYS_timer_delete, id);
}
