/* Timers on a thread's CPU time. They expire at a tick of the kernel's clock, in user or kernel
 * code, and signal on the way back to user code, so they interrupt no wait. Async-signal-safe. */
#ifndef AGENT_RUNTIME_TIMER_H
#define AGENT_RUNTIME_TIMER_H

#include <time.h>

#include "agent/runtime/feature.h"

/* The first two advance by whole ticks: one by every tick that finds the thread running, the other
 * by those that find it in user code. The third is exact. */
enum cpu_clock { CPU_CLOCK_TICKS, CPU_CLOCK_USER_TICKS, CPU_CLOCK_EXACT };

/* The kernel's encoding. A `tid` of 0 is the calling thread. */
static inline clockid_t timer_thread_clock(uint32_t tid, enum cpu_clock which)
{
    enum { IS_THREAD = 4 };
    return (clockid_t)(~tid << 3 | IS_THREAD | which);
}

/* Signals thread `tid` at its next tick, and with `repeats` at each. Returns an id, or -errno. */
int timer_start(uint32_t tid, enum signal_cause cause, bool repeats);
/* One that repeats skips the ticks in the next `ticks_ns`. */
void timer_postpone(int id, int64_t ticks_ns);
void timer_stop(int id);

#endif
