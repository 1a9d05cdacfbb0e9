/* A thread's CPU clock, and how much of it the samples have accounted for. Async-signal-safe. */
#ifndef AGENT_CPU_STATE_H
#define AGENT_CPU_STATE_H

#include "agent/cpu/backlog.h"
#include "agent/cpu/tick_audit.h"
#include "agent/runtime/adopt.h"
#include "agent/runtime/thread.h"
#include "agent/runtime/timer.h"
#include "common/base/clock.h"

/* After slow walks. A stack that is less than half as deep is walked all the same. */
struct rest {
    int64_t until_ns;
    uintptr_t shallow_sp;
    spool_ref stack;
};

struct ticks {
    int64_t all_ns;
    int64_t user_ns;
};

struct cpu_state {
    void *perf_clock;
    int timer;
    bool is_first_period;
    bool is_first_thread;
    bool awaits_perf_clock;
    bool is_paused;
    bool has_passed_tick;       /* one may have found the thread in the agent's own work */
    int64_t accounted_ns;       /* how far along the thread's CPU clock its samples reach */
    int64_t carried_ns;         /* of samples that were passed over, for the next one */
    int64_t read_ns;            /* the thread's CPU clock, as last read */
    int64_t clock_ns;           /* the same, plus the periods that have ended since */
    _Atomic int64_t settled_ns; /* by the thread that exits, on top of accounted_ns */
    struct rest user_rest;
    struct rest kernel_rest;
    struct ticks ticks;
    struct cpu_use before_joining; /* since the session began, for a thread that is older */
    struct backlog backlog;
    struct tick_audit audit;
    spool_ref kernel_stack; /* the last one seen */
};

extern int64_t cpu_period_ns;

static inline struct cpu_state *state_of(struct thread *thread)
{
    return THREAD_STATE(thread, FEATURE_CPU, struct cpu_state);
}

static inline void account(struct thread *thread, int64_t ns)
{
    struct cpu_state *state = state_of(thread);
    state->accounted_ns += ns;
    if (state->is_first_thread)
        spool_set(thread->writer.spool, COUNTER_ACCOUNTED_CPU_NS, state->accounted_ns);
}

static inline int64_t read_clock(const struct thread *thread, enum cpu_clock which)
{
    return clock_read_ns(timer_thread_clock(thread == current_thread ? 0 : thread->tid, which));
}

static inline int64_t correct_clock(struct thread *thread)
{
    struct cpu_state *state = state_of(thread);
    state->read_ns = read_clock(thread, CPU_CLOCK_EXACT);
    state->clock_ns = state->read_ns;
    return state->clock_ns;
}

#endif
