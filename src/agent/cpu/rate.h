/* The sampling period, within the kernel's perf_event_max_sample_rate. Periods that the kernel
 * throttled would look like kernel time. Async-signal-safe. */
#ifndef AGENT_CPU_RATE_H
#define AGENT_CPU_RATE_H

#include "agent/runtime/thread.h"

struct rate {
    int64_t period_ns;
    int64_t tick_ns;
    bool allows_perf;
};

void rate_start(bool is_forked);

/* Says so in the profile, once, if that is slower than was asked. */
struct rate rate_get(struct thread *thread);

/* The kernel lowers its limit by itself when interrupts are slow. Reads it at most once a second.
 */
void rate_check_again(void);

#endif
