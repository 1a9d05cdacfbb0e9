#include "agent/cpu/sample.h"

#include "agent/runtime/labels.h"
#include "agent/runtime/modules.h"
#include "agent/runtime/stack.h"

enum {
    /* Slow walks, of deep stacks or of code without tables, are made less often, to keep them under
     * a twentieth of the time. The first 50 ms of them are free, so that a cold start blurs
     * nothing. */
    SLOW_WALK_NS = 50000,
    BACK_OFF_FACTOR = 20,
    FREE_BACK_OFF_NS = 1000000000,
};

static struct sample_record record_of(spool_ref stack, spool_ref labels, int64_t ns, bool is_sample)
{
    return (struct sample_record){ .time_ns = clock_now_ns(),
                                   .value = ns,
                                   .meter = METER_CPU,
                                   .count = is_sample,
                                   .stack = stack,
                                   .labels = labels };
}

static void write_sample(struct thread *thread, spool_ref stack, int64_t ns, bool is_sample)
{
    writer_sample(&thread->writer, record_of(stack, labels_of(thread, thread), ns, is_sample));
}

static spool_ref alone(struct thread *thread, enum pseudo_frame frame)
{
    return tree_child(thread->writer.spool, 0, frame_pseudo(frame));
}

void cpu_sample_pseudo(struct thread *thread, enum pseudo_frame frame, int64_t ns)
{
    if (ns > 0 && session_is_measuring())
        write_sample(thread, alone(thread, frame), ns, false);
}

void cpu_sample_start(struct thread *thread)
{
    struct cpu_state *state = state_of(thread);
    state->user_back_off.until_ns = state->kernel_back_off.until_ns =
        state->account.estimate_ns - FREE_BACK_OFF_NS;
}

static bool is_backing_off(const struct cpu_state *state, const struct back_off *back_off,
                           const struct unwind_frame *start)
{
    return state->account.estimate_ns < back_off->until_ns && start->sp <= back_off->shallow_sp;
}

static struct cpu_charges step(struct thread *thread, struct cpu_event *event)
{
    struct cpu_state *state = state_of(thread);
    if (UNLIKELY(atomic_load_explicit(&state->settled_ns, memory_order_relaxed)))
        state->account.charged_ns += atomic_exchange(&state->settled_ns, 0);
    event->has_perf_event = state->perf_clock;
    struct cpu_charges charges = cpu_account_step(&state->account, event);
    if (state->is_first_thread)
        spool_set(thread->writer.spool, COUNTER_ACCOUNTED_CPU_NS, state->account.charged_ns);
    return charges;
}

static int64_t charge_long_walk(struct thread *thread, int64_t elapsed_ns)
{
    struct cpu_event event = { .kind = CPU_LONG_WALK,
                               .reading.exact_ns = read_clock(thread, CPU_CLOCK_EXACT),
                               .ns = elapsed_ns };
    int64_t cost_ns = cpu_account_walk_ns(&state_of(thread)->account, &event);
    struct cpu_charges charges = step(thread, &event);
    if (charges.count)
        cpu_sample_pseudo(thread, PSEUDO_PROFILER, charges.items[0].ns);
    return cost_ns;
}

static spool_ref walk(struct thread *thread, const struct unwind_frame *start,
                      struct back_off *back_off)
{
    const struct cpu_account *account = &state_of(thread)->account;
    int64_t began_ns = clock_now_ns();
    spool_ref stack = stack_capture(thread, thread, start);
    int64_t cost_ns = clock_now_ns() - began_ns;
    if (UNLIKELY(cost_ns > account->period_ns))
        cost_ns = charge_long_walk(thread, cost_ns);
    back_off->walk_ns = cpu_expected_walk_ns(back_off->walk_ns, cost_ns);
    if (LIKELY(cost_ns < SLOW_WALK_NS))
        return stack;

    back_off->until_ns = GREATER(back_off->until_ns, account->estimate_ns - FREE_BACK_OFF_NS) +
                         back_off->walk_ns * BACK_OFF_FACTOR;
    back_off->shallow_sp = thread_stack_holds(thread, start->sp, 0)
                               ? start->sp + (thread->stack_high - start->sp) / 2
                               : UINTPTR_MAX;
    back_off->stack = stack;
    back_off->labels = labels_of(thread, thread);
    return stack;
}

void cpu_sample_flush(struct thread *thread)
{
    struct cpu_state *state = state_of(thread);
    if (state->carried_ns > 0 && session_is_measuring())
        writer_sample(&thread->writer,
                      record_of(state->user_back_off.stack, state->user_back_off.labels,
                                state->carried_ns, false));
    state->carried_ns = 0;
}

static void sample_user_code(struct thread *thread, const struct unwind_frame *start, int64_t ns)
{
    struct cpu_state *state = state_of(thread);
    if (is_backing_off(state, &state->user_back_off, start)) {
        state->carried_ns += ns;
        return;
    }
    if (start->sp > state->user_back_off.shallow_sp)
        cpu_sample_flush(thread);
    spool_ref stack = walk(thread, start, &state->user_back_off);
    if (modules_is_in_agent(start->pc))
        stack = stack_push(thread, stack, frame_pseudo(PSEUDO_PROFILER));
    write_sample(thread, stack, ns + state->carried_ns, true);
    state->carried_ns = 0;
}

static void sample_kernel(struct thread *thread, const struct unwind_frame *start,
                          struct cpu_charge charge)
{
    struct cpu_state *state = state_of(thread);
    bool is_walked = !is_backing_off(state, &state->kernel_back_off, start);
    spool_ref stack =
        is_walked ? walk(thread, start, &state->kernel_back_off) : state->kernel_back_off.stack;
    stack = stack_push(thread, stack, frame_pseudo(PSEUDO_KERNEL));
    spool_ref labels = is_walked ? labels_of(thread, thread) : state->kernel_back_off.labels;
    if (charge.target == CPU_TO_KERNEL) {
        state->kernel_stack = stack;
        state->kernel_labels = labels;
        state->kernel_generation = session->recording->spool_generation;
    }
    writer_sample(&thread->writer, record_of(stack, labels, charge.ns, is_walked));
}

/* Beneath the stack that opened the signal again, if that is known. */
static void sample_blocked(struct thread *thread, const struct unwind_frame *start, int64_t ns)
{
    struct cpu_state *state = state_of(thread);
    bool may_walk = start && !is_backing_off(state, &state->user_back_off, start);
    spool_ref stack = may_walk ? walk(thread, start, &state->user_back_off) : 0;
    write_sample(thread, tree_child(thread->writer.spool, stack, frame_pseudo(PSEUDO_BLOCKED)), ns,
                 false);
    spool_count(thread->writer.spool, COUNTER_BLOCKED_NS, ns);
}

/* The thread is leaving the hook in which the signal found it. Its stack is walked only if there is
 * room on it, for the work stack may be in use. */
static void sample_hook(struct thread *thread, int64_t ns)
{
    struct cpu_state *state = state_of(thread);
    struct unwind_frame start;
    unwind_frame_here(&start);
    bool may_walk = thread_stack_holds(thread, start.sp, THREAD_WORK_STACK_BYTES) &&
                    !is_backing_off(state, &state->user_back_off, &start);
    spool_ref last_stack = thread->last_stack;
    spool_ref stack = may_walk ? walk(thread, &start, &state->user_back_off) : 0;
    thread->last_stack = last_stack;
    write_sample(thread, tree_child(thread->writer.spool, stack, frame_pseudo(PSEUDO_PROFILER)), ns,
                 true);
}

/* A stack from an earlier window would show code that did not run in this one. */
static struct sample_record last_kernel_record(struct thread *thread, struct thread *subject,
                                               int64_t ns)
{
    const struct cpu_state *state = state_of(subject);
    if (state->kernel_stack && state->kernel_generation == session->recording->spool_generation)
        return record_of(state->kernel_stack, state->kernel_labels, ns, false);
    return record_of(alone(thread, PSEUDO_KERNEL), labels_of(thread, subject), ns, false);
}

static void write_charge(struct thread *thread, struct cpu_charge charge,
                         const struct unwind_frame *start)
{
    if (charge.target == CPU_TO_BLOCKED) {
        sample_blocked(thread, start, charge.ns);
    } else if (charge.target == CPU_TO_LAST_KERNEL) {
        writer_sample(&thread->writer, last_kernel_record(thread, thread, charge.ns));
    } else if (thread->is_doing_own_work) {
        write_sample(thread, alone(thread, PSEUDO_PROFILER), charge.ns, true);
    } else if (charge.target == CPU_TO_HOOK || !start) {
        sample_hook(thread, charge.ns);
    } else if (charge.target == CPU_TO_KERNEL || charge.target == CPU_TO_SYSTEM_CALL) {
        sample_kernel(thread, start, charge);
    } else {
        sample_user_code(thread, start, charge.ns);
    }
}

void cpu_sample_event(struct thread *thread, struct cpu_event event, const ucontext_t *context)
{
    struct cpu_charges charges = step(thread, &event);
    if (!charges.count || !session_is_measuring() || !labels_are_wanted(thread))
        return;
    struct unwind_frame start;
    if (context)
        unwind_frame_from_context(&start, context);
    for (size_t i = 0; i < charges.count; i++)
        write_charge(thread, charges.items[i], context ? &start : NULL);
}

void cpu_sample_settle_other(struct thread *thread, struct thread *other, struct cpu_event event)
{
    struct cpu_state *state = state_of(other);
    struct cpu_account account = state->account;
    event.has_perf_event = state->perf_clock;
    struct cpu_charges charges = cpu_account_step(&account, &event);
    struct spool_writer writer = { .spool = other->writer.spool,
                                   .thread = other->writer.thread,
                                   .timeline_bytes = other->writer.timeline_bytes };
    for (size_t i = 0; i < charges.count; i++) {
        struct cpu_charge charge = charges.items[i];
        state->settled_ns += charge.ns;
        if (charge.target == CPU_TO_BLOCKED) {
            writer_sample(&writer, record_of(alone(thread, PSEUDO_BLOCKED),
                                             labels_of(thread, other), charge.ns, false));
            spool_count(writer.spool, COUNTER_BLOCKED_NS, charge.ns);
        } else {
            writer_sample(&writer, last_kernel_record(thread, other, charge.ns));
        }
    }
}
