/* Samples CPU time: runs each thread's perf event and timer, and tells its account what they and
 * the thread's clocks say. accounting.h explains how that becomes samples. */
#include "agent/cpu/other_threads.h"
#include "agent/cpu/perf_clock.h"
#include "agent/cpu/rate.h"
#include "agent/cpu/sample.h"
#include "agent/runtime/adopt.h"
#include "agent/runtime/memory.h"
#include "agent/runtime/signals.h"
#include "common/base/architecture.h"
#include "common/base/hash.h"

enum {
    SHORTEST_PERIOD_NS = 10000,
    /* The event keeps this pace for as long as the program leaves its own signal waiting. */
    SHORTEST_RESUMED_PERIOD_NS = 250000,
    /* This many periods without a sample may mean that the event is throttled. */
    SUSPECT_PERIODS = 2,
};

static _Atomic uint64_t threads_started;

static struct cpu_event with_exact_clock(enum cpu_event_kind kind, const struct thread *thread)
{
    return (struct cpu_event){ .kind = kind,
                               .reading.exact_ns = read_clock(thread, CPU_CLOCK_EXACT) };
}

static struct cpu_reading read_tick_clocks(const struct thread *thread)
{
    struct cpu_reading reading = { 0 };
    reading.ticks_ns = read_clock(thread, CPU_CLOCK_TICKS);
    reading.user_ticks_ns = read_clock(thread, CPU_CLOCK_USER_TICKS);
    return reading;
}

static struct cpu_reading read_clocks(const struct thread *thread)
{
    struct cpu_reading reading = read_tick_clocks(thread);
    reading.exact_ns = read_clock(thread, CPU_CLOCK_EXACT);
    return reading;
}

static struct cpu_event with_all_clocks(enum cpu_event_kind kind, const struct thread *thread)
{
    return (struct cpu_event){ .kind = kind, .reading = read_clocks(thread) };
}

static void stop_perf_clock(struct cpu_state *state)
{
    if (state->perf_clock)
        perf_clock_stop(state->perf_clock);
    state->perf_clock = NULL;
}

static void stop_clocks(struct cpu_state *state)
{
    stop_perf_clock(state);
    if (state->timer >= 0)
        timer_stop(state->timer);
    state->timer = -1;
}

/* A new period needs the event's descriptor, which is long closed, so this replaces the event. */
static void start_perf_clock(struct thread *thread, int64_t every_ns)
{
    struct cpu_state *state = state_of(thread);
    stop_perf_clock(state);
    if (!state->wants_perf_clock)
        return;
    int failure;
    state->perf_clock = perf_clock_start(every_ns, &failure);
    if (failure) {
        state->wants_perf_clock = false;
        spool_set(thread->writer.spool, COUNTER_PERF_ERRNO, failure);
        spool_count(thread->writer.spool, COUNTER_TIMER_THREADS, 1);
    }
}

static void start_clocks(struct thread *thread, int64_t first_period_ns)
{
    struct cpu_state *state = state_of(thread);
    state->timer = timer_start(thread->tid, SIGNAL_FROM_TIMER, true);
    state->has_short_period = true;
    start_perf_clock(thread, first_period_ns);
    if (state->timer < 0 && !state->perf_clock)
        spool_count(thread->writer.spool, COUNTER_LOST_THREADS, 1);
}

static void skip_idle_ticks(struct thread *thread)
{
    struct cpu_state *state = state_of(thread);
    if (state->timer < 0 || !state->perf_clock || !cpu_account_may_skip_ticks(&state->account))
        return;
    int64_t ticks_ns = cpu_account_skip_ticks(&state->account, read_tick_clocks(thread));
    if (ticks_ns)
        timer_postpone(state->timer, ticks_ns);
}

static bool ends_system_call(const ucontext_t *context)
{
    const size_t bytes = RUNS_ON_X86_64 ? 2 : 4;
    const uint32_t syscall_or_svc = RUNS_ON_X86_64 ? 0x050f : 0xd4000001;
    struct unwind_frame frame;
    unwind_frame_from_context(&frame, context);
    uint32_t code = 0;
    return memory_read(frame.pc - bytes, &code, bytes) && code == syscall_or_svc;
}

static void on_period(struct thread *thread, const ucontext_t *context)
{
    struct cpu_state *state = state_of(thread);
    struct cpu_event event = { .kind = CPU_PERIOD };
    if (state->has_short_period || cpu_account_wants_clock(&state->account))
        event = with_exact_clock(CPU_PERIOD, thread);
    if (state->has_short_period)
        start_perf_clock(thread, state->account.period_ns);
    state->has_short_period = false;
    event.ends_system_call =
        context && cpu_account_lacks_ticks(&state->account) && ends_system_call(context);
    cpu_sample_event(thread, event, context);
    skip_idle_ticks(thread);
}

static void warn_if_unfair(struct thread *thread)
{
    struct cpu_state *state = state_of(thread);
    if (state->has_warned || !cpu_account_is_unfair(&state->account) || !session_is_measuring())
        return;
    state->has_warned = true;
    writer_note(
        &thread->writer, true,
        "a thread often ran between the kernel's ticks, as happens on an overloaded machine, "
        "so its [kernel] time (with CPU timers, all its time) may be under the wrong "
        "functions; record again with a core free");
}

static void slow_down_if_throttled(struct thread *thread, const ucontext_t *context,
                                   struct cpu_reading reading)
{
    struct cpu_state *state = state_of(thread);
    struct cpu_account *account = &state->account;
    if (!state->perf_clock ||
        reading.exact_ns - account->charged_ns < SUSPECT_PERIODS * account->period_ns)
        return;
    rate_check_again();
    struct rate rate = rate_get(thread);
    if (rate.allows_perf && rate.period_ns <= account->period_ns)
        return;
    cpu_sample_event(
        thread,
        (struct cpu_event){ .kind = CPU_THROTTLED, .reading = reading, .ns = rate.period_ns },
        context);
    state->wants_perf_clock = rate.allows_perf;
    start_perf_clock(thread, rate.period_ns);
}

static void on_tick(struct thread *thread, const ucontext_t *context)
{
    struct cpu_event event = with_all_clocks(CPU_TICK, thread);
    slow_down_if_throttled(thread, context, event.reading);
    cpu_sample_event(thread, event, context);
    warn_if_unfair(thread);
    other_threads_settle_if_due(thread);
}

static void on_signal(struct thread *thread, enum signal_cause cause, const ucontext_t *context)
{
    struct cpu_state *state = state_of(thread);
    if (session->recording->is_stopped) {
        stop_clocks(state);
    } else if (state->is_paused) {
        return;
    } else if (!context) {
        cpu_sample_event(thread, with_exact_clock(CPU_IN_AGENT, thread), NULL);
    } else if (cause == SIGNAL_TO_JOIN) {
        struct cpu_event event = { .kind = CPU_LATE_JOIN, .reading = state->before_joining };
        state->before_joining.exact_ns = 0;
        cpu_sample_event(thread, event, context);
    } else if (cause == SIGNAL_FROM_TIMER) {
        on_tick(thread, context);
    } else if (state->perf_clock) {
        on_period(thread, context);
    }
}

static void pause_signals(struct thread *thread)
{
    struct cpu_state *state = state_of(thread);
    if (state->is_paused)
        return;
    state->is_paused = true;
    stop_clocks(state);
    if (signals_are_refused())
        cpu_sample_event(thread, with_exact_clock(CPU_SUSPEND, thread), NULL);
}

/* The period goes on where it was, so that a thread that pauses often is still sampled evenly. */
static void resume_signals(struct thread *thread)
{
    struct cpu_state *state = state_of(thread);
    struct cpu_account *account = &state->account;
    if (!state->is_paused || signals_are_refused() || session->recording->is_stopped)
        return;
    state->is_paused = false;
    if (account->suspended_ns)
        cpu_sample_event(thread, with_all_clocks(CPU_RESUME, thread), NULL);
    int64_t due_ns = GREATER(read_clock(thread, CPU_CLOCK_EXACT) - account->charged_ns, 0);
    int64_t left_ns = account->period_ns - due_ns % account->period_ns;
    start_clocks(thread, LESSER(GREATER(left_ns, SHORTEST_RESUMED_PERIOD_NS), account->period_ns));
}

/* Of any length, with equal odds. Multiples of the golden ratio spread more evenly than chance. */
static int64_t first_period_ns(int64_t period_ns)
{
    uint64_t fraction = atomic_fetch_add(&threads_started, HASH_GOLDEN_RATIO) >> 44;
    int64_t ns = (int64_t)(fraction * (uint64_t)period_ns >> 20);
    return GREATER(ns, SHORTEST_PERIOD_NS);
}

/* What came before the agent is exec and dynamic loading, which the tool calls [startup], or else
 * the kernel's end of a fork. The rest was the agent's own start. */
static void charge_start_of_image(struct thread *thread, int64_t clock_ns)
{
    struct spool_header *spool = thread->writer.spool;
    int64_t entry_ns = session_entry_cpu_ns();
    if (spool->forked_from)
        cpu_sample_pseudo(thread, PSEUDO_KERNEL, entry_ns);
    else
        spool_set(spool, COUNTER_START_CPU_NS, entry_ns);
    cpu_sample_pseudo(thread, PSEUDO_PROFILER, clock_ns - entry_ns);
}

static void thread_start(struct thread *thread)
{
    struct cpu_state *state = state_of(thread);
    struct spool_header *spool = thread->writer.spool;
    struct rate rate = rate_get(thread);
    int64_t first_ns = first_period_ns(rate.period_ns);
    /* It joins again after an exec that failed. */
    state->is_first_thread =
        thread->writer.thread == 1 || (spool->is_from_start && thread->tid == spool->pid);
    struct cpu_use use = adopt_use_since_session_start(thread->tid);
    state->before_joining = (struct cpu_reading){ use.exact_ns, use.ticks_ns, use.user_ticks_ns };
    state->covered_from_ns = read_clock(thread, CPU_CLOCK_EXACT) - use.exact_ns;
    if (thread->writer.thread == 1)
        other_threads_start();

    state->timer = -1;
    state->wants_perf_clock = rate.allows_perf;
    if (!rate.allows_perf)
        spool_count(spool, COUNTER_TIMER_THREADS, 1);
    if (!signals_are_refused())
        start_clocks(thread, first_ns);
    if (state->wants_perf_clock)
        spool_count(spool, COUNTER_PERF_THREADS, 1);

    struct cpu_reading now = read_clocks(thread);
    state->account =
        cpu_account_open(rate.period_ns, rate.tick_ns, state->perf_clock ? first_ns : 0, now);
    cpu_sample_start(thread);
    if (state->is_first_thread)
        spool_set(spool, COUNTER_ACCOUNTED_CPU_NS, state->account.charged_ns);
    if (thread->writer.thread == 1 && spool->is_from_start)
        charge_start_of_image(thread, now.exact_ns);
    else
        spool_count(spool, COUNTER_SETUP_NS, now.exact_ns - use.exact_ns - state->covered_from_ns);
    if (signals_are_refused())
        pause_signals(thread);
}

static void settle(struct thread *thread)
{
    cpu_sample_event(thread, with_all_clocks(CPU_END, thread), NULL);
    warn_if_unfair(thread);
    cpu_sample_flush(thread);
}

/* A pool's threads never end, and those that run in short bursts are seldom found by a tick. */
static void at_exit(struct thread *thread)
{
    settle(thread);
    for (struct thread *other = threads_first(); other; other = other->next) {
        if (other != thread && other->epoch == thread->epoch &&
            state_of(other)->account.period_ns && session_is_measuring())
            cpu_sample_settle_other(thread, other, with_all_clocks(CPU_END, other));
    }
    other_threads_settle(thread);
}

static void thread_end(struct thread *thread)
{
    settle(thread);
    stop_clocks(state_of(thread));
    other_threads_note_end(thread);
}

static void enter_and_call(void (*function)(struct thread *thread))
{
    struct thread *thread = thread_enter();
    if (thread) {
        function(thread);
        thread_leave(thread);
    }
}

/* The program's other threads run on while its region starts and stops. */
static void after_start(void)
{
    enter_and_call(other_threads_skip);
}

static void before_stop(void)
{
    enter_and_call(other_threads_settle);
}

static bool start(const struct recording_settings *settings, bool is_forked)
{
    if (!(settings->meters & (METER_BIT(METER_CPU) | METER_BIT(METER_WALL))))
        return false;
    rate_start(is_forked);
    threads_started =
        HASH_GOLDEN_RATIO * session->spool->number + hash_word(session->recording->start_ns);
    return true;
}

static void move_back_off(struct back_off *back_off, struct spool_move *move)
{
    back_off->stack = spool_move_node(move, back_off->stack);
    back_off->labels = spool_move_node(move, back_off->labels);
}

static void move_thread(struct thread *thread, struct spool_move *move)
{
    struct cpu_state *state = state_of(thread);
    state->kernel_stack = spool_move_node(move, state->kernel_stack);
    state->kernel_labels = spool_move_node(move, state->kernel_labels);
    move_back_off(&state->user_back_off, move);
    move_back_off(&state->kernel_back_off, move);
}

static const struct feature cpu_feature = {
    .id = FEATURE_CPU,
    .start = start,
    .after_start = after_start,
    .before_stop = before_stop,
    .at_exit = at_exit,
    .move_thread = move_thread,
    .move = other_threads_move,
    .thread_start = thread_start,
    .thread_end = thread_end,
    .on_signal = on_signal,
    .pause_signals = pause_signals,
    .resume_signals = resume_signals,
};
REGISTRY_ADD(chiri_features, cpu_feature);
