/* The clock that times calls. It counts in ticks of its own. Async-signal-safe. */
#ifndef AGENT_CALLS_CLOCK_H
#define AGENT_CALLS_CLOCK_H

#include "common/base/clock.h"
#include "common/spool/recording.h"

struct call_clock_source {
    bool is_counter; /* the processor's, which costs a third of asking the system */
    clockid_t id;    /* otherwise */
    double ns_per_tick;
    bool stands_in_for_counter;
};

extern struct call_clock_source call_clock_source;

/* Takes a third of a millisecond to calibrate the counter. */
void call_clock_choose(enum call_clock clock);

/* From now on the system's clock stands in for the counter, in the same ticks. */
void call_clock_give_up_counter(void);
int64_t call_clock_read_stand_in(void);

static inline int64_t call_clock_read_counter(void)
{
#if defined(__x86_64__)
    return (int64_t)__builtin_ia32_rdtsc();
#else
    int64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

static inline int64_t call_clock_read(void)
{
    if (LIKELY(call_clock_source.is_counter))
        return call_clock_read_counter();
    return call_clock_source.stands_in_for_counter ? call_clock_read_stand_in()
                                                   : clock_read_ns(call_clock_source.id);
}

#endif
