/* Samples CPU time, with two clocks for each thread.
 *
 * A perf event signals once a period, but only when the period ends in user code. The thread's own
 * CPU clock shows the periods that were missed: they ended in the kernel. A CPU timer signals at
 * every tick, and a tick that found the thread in the kernel arrives at the user stack that took it
 * there: that stack is charged with the missed periods. Without perf events the ticks take all the
 * samples. Either way a sample is worth CPU time that was really used. */
#include "agent/cpu/perf_clock.h"
#include "agent/cpu/sample.h"
#include "agent/cpu/state.h"
#include "agent/runtime/labels.h"
#include "agent/runtime/stack.h"
#include "agent/runtime/timer.h"
#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/system_call.h"

enum {
    SHORTEST_PERIOD_NS = 10000,
    /* The event keeps this pace for as long as the program leaves its own signal waiting. */
    SHORTEST_RESUMED_PERIOD_NS = 250000,
    BLOCKED_TICKS = 2,
    RECKONED_TICKS = 4, /* the longest that a thread's clock goes unread, if no tick finds it */
    /* A round period keeps step with the tick, whose handler would then hide every fourth sample,
     * and with a program that has a round rhythm. It is shortened by one part in this many:
     * stolen time shortens it too, and could undo a lengthening. */
    DETUNING_PARTS = 128,
};

static _Atomic uint64_t threads_started;
static int64_t tick_length_ns;
int64_t cpu_period_ns;

static int64_t due_ns(const struct cpu_state *state)
{
    return GREATER(state->clock_ns - state->accounted_ns - state->settled_ns, 0);
}

static int64_t unaccounted_ns(struct thread *thread)
{
    correct_clock(thread);
    return due_ns(state_of(thread));
}

/* Reading the thread's clock lets the scheduler end its turn there and then. On a busy machine the
 * turns would come to fall between ticks, which drive the program's own CPU timers too. So the
 * clock is read at ticks, and reckoned in between. */
static int64_t unaccounted_after_period_ns(struct thread *thread)
{
    struct cpu_state *state = state_of(thread);
    if (state->is_first_period ||
        state->clock_ns - state->read_ns >= RECKONED_TICKS * tick_length_ns)
        return unaccounted_ns(thread);
    state->clock_ns += cpu_period_ns;
    return due_ns(state);
}

static int64_t missed_periods_ns(struct thread *thread)
{
    int64_t ns = unaccounted_ns(thread);
    return ns - ns % cpu_period_ns;
}

/* The ticks that have found the thread running since the last call. On a busy machine its turns may
 * fall between ticks, so they tell shares better than amounts. */
static struct ticks take_ticks(struct thread *thread)
{
    struct cpu_state *state = state_of(thread);
    struct ticks before = state->ticks;
    state->ticks = (struct ticks){ read_clock(thread, CPU_CLOCK_TICKS),
                                   read_clock(thread, CPU_CLOCK_USER_TICKS) };
    return (struct ticks){ state->ticks.all_ns - before.all_ns,
                           state->ticks.user_ns - before.user_ns };
}

/* Several ticks in user code without a signal: it was blocked, and the periods that were missed are
 * not the kernel's. They go beneath the stack that opened it again, if any did. */
static void charge_blocked_time(struct thread *thread, const ucontext_t *context,
                                struct ticks ticks)
{
    struct cpu_state *state = state_of(thread);
    bool has_passed_tick = state->has_passed_tick;
    state->has_passed_tick = false;
    if (has_passed_tick || ticks.user_ns < BLOCKED_TICKS * tick_length_ns)
        return;
    int64_t user_percent = 100 * ticks.user_ns / GREATER(ticks.all_ns, ticks.user_ns);
    int64_t ns = missed_periods_ns(thread) * user_percent / 100;
    account(thread, ns);
    if (ns > 0 && session_is_measuring())
        cpu_sample_blocked(thread, context, ns);
}

/* Replaces the thread's perf event. False while the program forks: a child that inherited the
 * descriptor would keep the event firing, at what may be a very short first period. */
static bool start_perf_clock(struct thread *thread, int64_t every_ns)
{
    struct cpu_state *state = state_of(thread);
    if (!gate_enter(&session_fork_gate))
        return false;
    if (state->perf_clock)
        perf_clock_stop(state->perf_clock);
    int failure;
    state->perf_clock = perf_clock_start(every_ns, &failure);
    gate_leave(&session_fork_gate);
    if (failure) {
        spool_set(thread->writer.spool, COUNTER_PERF_ERRNO, failure);
        spool_count(thread->writer.spool, COUNTER_TIMER_THREADS, 1);
    }
    return true;
}

static void on_period(struct thread *thread, const ucontext_t *context)
{
    struct cpu_state *state = state_of(thread);
    int64_t ns = unaccounted_after_period_ns(thread);
    /* A new period needs the descriptor, which is long closed: start afresh. */
    if (state->is_first_period && start_perf_clock(thread, cpu_period_ns))
        state->is_first_period = false;
    /* The event's clock runs on while a hypervisor has the processor; the thread's does not. */
    cpu_sample_take(thread, context, LESSER(ns, cpu_period_ns), false);
}

static void audit_ticks(struct thread *thread, int64_t placed_ns, int64_t witnessed_ns)
{
    struct cpu_state *state = state_of(thread);
    if (!session_is_measuring())
        return;
    state->audit.placed_ns += placed_ns;
    state->audit.witnessed_ns += witnessed_ns;
    tick_audit_judge(&state->audit, &thread->writer, tick_length_ns, state->accounted_ns);
}

/* Kernel time that no tick has claimed yet goes to the last stack known to have caused some. */
static spool_ref unclaimed_stack(struct thread *thread)
{
    spool_ref stack = state_of(thread)->kernel_stack;
    return stack ? stack : tree_child(thread->writer.spool, 0, frame_pseudo(PSEUDO_KERNEL));
}

/* Returns how much of the missed periods it has placed. */
static int64_t place_kernel_time(struct thread *thread, const ucontext_t *context, bool is_kernel)
{
    struct cpu_state *state = state_of(thread);
    int64_t ns = missed_periods_ns(thread);
    if (!is_kernel && !backlog_is_left_behind(&state->backlog, ns, tick_length_ns, cpu_period_ns))
        return 0;
    state->backlog = (struct backlog){ 0 };
    if (!is_kernel) {
        account(thread, ns);
        if (session_is_measuring())
            cpu_sample_write(thread, unclaimed_stack(thread), ns, false);
    } else if (ns > 0) {
        cpu_sample_take(thread, context, ns, true);
    }
    return ns;
}

static void on_tick(struct thread *thread, const ucontext_t *context)
{
    struct cpu_state *state = state_of(thread);
    struct ticks ticks = take_ticks(thread);
    bool is_kernel = ticks.user_ns * 2 <= ticks.all_ns && ticks.user_ns < ticks.all_ns;
    charge_blocked_time(thread, context, ticks);

    if (state->perf_clock) {
        int64_t ns = place_kernel_time(thread, context, is_kernel);
        audit_ticks(thread, ns, ticks.all_ns - ticks.user_ns);
        return;
    }
    /* The first tick stands for a whole one, to make up for threads that end before theirs. */
    if (state->is_first_period)
        state->accounted_ns -= GREATER(ticks.all_ns - unaccounted_ns(thread), 0);
    state->is_first_period = false;
    int64_t ns = unaccounted_ns(thread);
    bool is_due = ns + ticks.all_ns / 2 >= cpu_period_ns;
    if (is_due)
        cpu_sample_take(thread, context, ns, is_kernel);
    audit_ticks(thread, is_due ? ns : 0, ticks.all_ns);
    if (state->awaits_perf_clock)
        state->awaits_perf_clock = !start_perf_clock(thread, cpu_period_ns);
}

/* A thread from before the session has run unsampled until this tick, and on a busy machine that
 * may have been long. */
static void on_joining_tick(struct thread *thread, const ucontext_t *context)
{
    struct cpu_state *state = state_of(thread);
    struct cpu_use use = state->before_joining;
    state->before_joining.exact_ns = 0;
    if (use.exact_ns <= 0 || !session_is_measuring())
        return;
    if (use.user_ticks_ns > BLOCKED_TICKS * tick_length_ns) {
        cpu_sample_blocked(thread, context, use.exact_ns);
        return;
    }
    account(thread, -use.exact_ns);
    cpu_sample_take(thread, context, use.exact_ns, use.user_ticks_ns * 2 < use.ticks_ns);
}

static void stop_clocks(struct cpu_state *state)
{
    if (state->perf_clock)
        perf_clock_stop(state->perf_clock);
    if (state->timer >= 0)
        timer_stop(state->timer);
    state->perf_clock = NULL;
    state->timer = -1;
}

static void on_signal(struct thread *thread, enum signal_cause cause, const ucontext_t *context)
{
    struct cpu_state *state = state_of(thread);
    if (session->recording->is_stopped) {
        stop_clocks(state);
    } else if (!context) {
        state->has_passed_tick = true;
        /* Which clock it was is not known, and need not be: all that is due was ours. */
        int64_t ns = missed_periods_ns(thread);
        if (ns > 0)
            cpu_sample_take(thread, NULL, LESSER(ns, cpu_period_ns), false);
    } else if (cause == SIGNAL_TO_JOIN) {
        on_joining_tick(thread, context);
    } else if (cause == SIGNAL_FROM_TIMER) {
        on_tick(thread, context);
    } else if (state->perf_clock) {
        on_period(thread, context);
    }
}

static void pause_signals(struct thread *thread)
{
    struct cpu_state *state = state_of(thread);
    state->is_paused = state->timer >= 0;
    if (!state->is_paused)
        return;
    state->awaits_perf_clock |= state->perf_clock != NULL;
    stop_clocks(state);
}

/* The period goes on where it was, so that a thread that pauses often is still sampled evenly. */
static void resume_signals(struct thread *thread)
{
    struct cpu_state *state = state_of(thread);
    if (!state->is_paused)
        return;
    state->timer = timer_start(thread->tid, SIGNAL_FROM_TIMER, true);
    if (state->timer < 0)
        spool_count(thread->writer.spool, COUNTER_LOST_THREADS, 1);
    if (!state->awaits_perf_clock)
        return;
    int64_t left_ns = cpu_period_ns - unaccounted_ns(thread) % cpu_period_ns;
    left_ns = LESSER(GREATER(left_ns, SHORTEST_RESUMED_PERIOD_NS), cpu_period_ns);
    state->awaits_perf_clock = !start_perf_clock(thread, left_ns);
    state->is_first_period = state->perf_clock != NULL;
}

/* Threads shorter than a period get their fair share if the first period is of any length with
 * equal odds. Multiples of the golden ratio spread more evenly than chance does. */
static int64_t first_period_ns(void)
{
    uint64_t fraction = atomic_fetch_add(&threads_started, HASH_GOLDEN_RATIO) >> 44;
    int64_t ns = (int64_t)(fraction * (uint64_t)cpu_period_ns >> 20);
    return GREATER(ns, SHORTEST_PERIOD_NS);
}

static void thread_start(struct thread *thread)
{
    struct cpu_state *state = state_of(thread);
    struct spool_header *spool = thread->writer.spool;
    int64_t first_ns = first_period_ns();
    state->is_first_period = true;
    /* It joins again after an exec that failed. */
    state->is_first_thread =
        thread->writer.thread == 1 || (spool->is_from_start && thread->tid == spool->pid);
    state->before_joining = adopt_use_since_invitation(thread->tid);
    take_ticks(thread);
    state->timer = timer_start(thread->tid, SIGNAL_FROM_TIMER, true);
    if (session->settings.source == SOURCE_TIMER)
        spool_count(spool, COUNTER_TIMER_THREADS, 1);
    else
        state->awaits_perf_clock = !start_perf_clock(thread, first_ns);

    int64_t now_ns = read_clock(thread, CPU_CLOCK_EXACT);
    cpu_sample_start(thread, now_ns);
    if (thread->writer.thread == 1)
        spool_set(spool, COUNTER_START_CPU_NS, now_ns);
    account(thread, state->perf_clock ? now_ns - (cpu_period_ns - first_ns) : now_ns);
    if (state->perf_clock || (state->awaits_perf_clock && state->timer >= 0))
        spool_count(spool, COUNTER_PERF_THREADS, 1);
    else if (state->timer < 0)
        spool_count(spool, COUNTER_LOST_THREADS, 1);
}

static void settle(struct thread *thread)
{
    struct cpu_state *state = state_of(thread);
    int64_t ns = missed_periods_ns(thread);
    if (state->timer >= 0 && ns >= BLOCKED_TICKS * tick_length_ns) {
        charge_blocked_time(thread, NULL, take_ticks(thread));
        ns = missed_periods_ns(thread);
    }
    ns = state->perf_clock ? ns : 0;
    account(thread, ns);
    if (!session_is_measuring())
        return;
    if (ns > 0)
        cpu_sample_write(thread, unclaimed_stack(thread), ns, false);
    audit_ticks(thread, ns, 0);
    cpu_sample_flush(thread);
}

/* `other` may be running, so this only reads its state, and writes through a writer of its own. */
static void settle_other(struct thread *thread, struct thread *other)
{
    struct cpu_state *state = state_of(other);
    int64_t user_ns = read_clock(other, CPU_CLOCK_USER_TICKS) - state->ticks.user_ns;
    int64_t ns = read_clock(other, CPU_CLOCK_EXACT);
    ns -= state->accounted_ns;
    ns -= ns % cpu_period_ns;
    if (!state->perf_clock || ns <= 0 || user_ns >= BLOCKED_TICKS * tick_length_ns)
        return;
    state->settled_ns = ns;
    struct spool_writer writer = { .spool = other->writer.spool,
                                   .thread = other->writer.thread,
                                   .timeline_bytes = other->writer.timeline_bytes };
    writer_sample(&writer, (struct sample_record){ .time_ns = clock_now_ns(),
                                                   .value = ns,
                                                   .meter = METER_CPU,
                                                   .stack = unclaimed_stack(other),
                                                   .labels = labels_of(thread, other) });
}

/* A pool's threads never end, and those that run in short bursts are seldom found by a tick. */
static void at_exit(struct thread *thread)
{
    settle(thread);
    for (struct thread *other = threads_first(); other; other = other->next) {
        if (other != thread && other->epoch == thread->epoch && session_is_measuring())
            settle_other(thread, other);
    }
}

static void thread_end(struct thread *thread)
{
    settle(thread);
    stop_clocks(state_of(thread));
}

static bool start(const struct recording_settings *settings, bool is_forked)
{
    if (!is_forked) {
        struct timespec tick = clock_timespec(10 * NS_PER_MS);
        SYSTEM_CALL(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &tick);
        tick_length_ns = tick.tv_nsec;
    }
    cpu_period_ns = settings->period_ns - settings->period_ns / DETUNING_PARTS;
    threads_started =
        HASH_GOLDEN_RATIO * session->spool->number + hash_word(session->recording->start_ns);
    return settings->meters & (METER_BIT(METER_CPU) | METER_BIT(METER_WALL));
}

static const struct feature cpu_feature = {
    .id = FEATURE_CPU,
    .start = start,
    .at_exit = at_exit,
    .thread_start = thread_start,
    .thread_end = thread_end,
    .on_signal = on_signal,
    .pause_signals = pause_signals,
    .resume_signals = resume_signals,
};
REGISTRY_ADD(chiri_features, cpu_feature);
