/* What the sampler keeps for each thread. Async-signal-safe. */
#ifndef AGENT_CPU_STATE_H
#define AGENT_CPU_STATE_H

#include "agent/cpu/accounting.h"
#include "agent/runtime/thread.h"
#include "agent/runtime/timer.h"
#include "common/base/clock.h"

/* After slow walks. A stack that is less than half as deep is walked all the same. */
struct back_off {
    int64_t until_ns;
    int64_t walk_ns; /* expected of the next */
    uintptr_t shallow_sp;
    spool_ref stack;
    spool_ref labels; /* that the thread had in that stack */
};

struct cpu_state {
    struct cpu_account account;
    _Atomic int64_t settled_ns;        /* charged by the thread that exits, and not yet booked */
    struct cpu_reading before_joining; /* since the session began, for a thread that is older */
    int64_t covered_from_ns;           /* the exact clock where the account takes over */

    void *perf_clock;
    int timer;
    bool has_short_period; /* the perf event's, which is to be replaced when it fires */
    bool wants_perf_clock;
    bool is_paused;
    bool is_first_thread;
    bool has_warned;

    spool_ref kernel_stack; /* the last one seen */
    spool_ref kernel_labels;
    uint32_t kernel_generation; /* the recording's spool_generation at that time */
    int64_t carried_ns;         /* of samples that were passed over, for the next one */
    struct back_off user_back_off;
    struct back_off kernel_back_off;
};

static inline struct cpu_state *state_of(struct thread *thread)
{
    return THREAD_STATE(thread, FEATURE_CPU, struct cpu_state);
}

static inline int64_t read_clock(const struct thread *thread, enum cpu_clock which)
{
    return clock_read_ns(timer_thread_clock(thread == current_thread ? 0 : thread->tid, which));
}

#endif
