#include "agent/cpu/sample.h"

#include "agent/cpu/state.h"
#include "agent/runtime/labels.h"
#include "agent/runtime/modules.h"
#include "agent/runtime/stack.h"

enum {
    /* Slow walks, of deep stacks or of code without tables, are made less often, to keep them under
     * a twentieth of the time. The first 50 ms of them are free, so that a cold start blurs
     * nothing. */
    SLOW_WALK_NS = 50000,
    REST_FACTOR = 20,
    FREE_REST_NS = 1000000000,
};

void cpu_sample_write(struct thread *thread, spool_ref stack, int64_t ns, bool is_sample)
{
    writer_sample(&thread->writer, (struct sample_record){ .time_ns = clock_now_ns(),
                                                           .value = ns,
                                                           .meter = METER_CPU,
                                                           .count = is_sample,
                                                           .stack = stack,
                                                           .labels = labels_of(thread, thread) });
}

/* The thread's last known stack, with a frame that is not code beneath it. */
static spool_ref beneath_last_stack(struct thread *thread, enum pseudo_frame leaf)
{
    spool_ref stack = thread->last_stack;
    if (!stack)
        stack = tree_child(thread->writer.spool, 0, frame_pseudo(PSEUDO_TRUNCATED));
    return stack_push(thread, stack, frame_pseudo(leaf));
}

void cpu_sample_start(struct thread *thread, int64_t clock_ns)
{
    struct cpu_state *state = state_of(thread);
    state->user_rest.until_ns = state->kernel_rest.until_ns = clock_ns - FREE_REST_NS;
}

static bool is_resting(const struct cpu_state *state, const struct rest *rest,
                       const struct unwind_frame *start)
{
    return state->clock_ns < rest->until_ns && start->sp <= rest->shallow_sp;
}

/* Of a walk that took this long. More than a period may mean that the thread had to wait. */
static int64_t walk_cost_ns(struct thread *thread, int64_t elapsed_ns)
{
    struct cpu_state *state = state_of(thread);
    if (LIKELY(elapsed_ns <= cpu_period_ns))
        return elapsed_ns;
    int64_t earliest_start_ns = GREATER(state->read_ns, state->clock_ns - cpu_period_ns);
    int64_t used_ns = correct_clock(thread) - earliest_start_ns;
    return LESSER(used_ns, elapsed_ns);
}

/* Each caller has just brought clock_ns up to date. */
static spool_ref walk(struct thread *thread, const struct unwind_frame *start, struct rest *rest)
{
    struct cpu_state *state = state_of(thread);
    int64_t began_ns = clock_now_ns();
    spool_ref stack = stack_capture(thread, thread, start);
    int64_t cost_ns = walk_cost_ns(thread, clock_now_ns() - began_ns);
    if (LIKELY(cost_ns < SLOW_WALK_NS))
        return stack;

    rest->until_ns =
        GREATER(rest->until_ns, state->clock_ns - FREE_REST_NS) + cost_ns * REST_FACTOR;
    rest->shallow_sp = thread_stack_holds(thread, start->sp, 0)
                           ? start->sp + (thread->stack_high - start->sp) / 2
                           : UINTPTR_MAX;
    rest->stack = stack;
    /* The periods that ended meanwhile would pass for the kernel's. */
    if (cost_ns > cpu_period_ns) {
        state->has_passed_tick = true;
        account(thread, cost_ns);
        cpu_sample_write(thread, tree_child(thread->writer.spool, 0, frame_pseudo(PSEUDO_PROFILER)),
                         cost_ns, false);
    }
    return stack;
}

void cpu_sample_flush(struct thread *thread)
{
    struct cpu_state *state = state_of(thread);
    if (state->carried_ns > 0)
        cpu_sample_write(thread, state->user_rest.stack, state->carried_ns, false);
    state->carried_ns = 0;
}

static void sample_user_code(struct thread *thread, const struct unwind_frame *start, int64_t ns)
{
    struct cpu_state *state = state_of(thread);
    if (is_resting(state, &state->user_rest, start)) {
        state->carried_ns += ns;
        return;
    }
    if (start->sp > state->user_rest.shallow_sp)
        cpu_sample_flush(thread);
    spool_ref stack = walk(thread, start, &state->user_rest);
    if (modules_is_in_agent(start->pc))
        stack = stack_push(thread, stack, frame_pseudo(PSEUDO_PROFILER));
    cpu_sample_write(thread, stack, ns + state->carried_ns, true);
    state->carried_ns = 0;
}

static void sample_kernel(struct thread *thread, const struct unwind_frame *start, int64_t ns)
{
    struct cpu_state *state = state_of(thread);
    bool is_walked = !is_resting(state, &state->kernel_rest, start);
    spool_ref stack =
        is_walked ? walk(thread, start, &state->kernel_rest) : state->kernel_rest.stack;
    state->kernel_stack = stack_push(thread, stack, frame_pseudo(PSEUDO_KERNEL));
    cpu_sample_write(thread, state->kernel_stack, ns, is_walked);
}

void cpu_sample_take(struct thread *thread, const ucontext_t *context, int64_t ns, bool is_kernel)
{
    account(thread, ns);
    if (!session_is_measuring())
        return;
    if (thread->is_on_errand) {
        cpu_sample_write(thread, tree_child(thread->writer.spool, 0, frame_pseudo(PSEUDO_PROFILER)),
                         ns, true);
        return;
    }
    if (!context) {
        cpu_sample_write(thread, beneath_last_stack(thread, PSEUDO_PROFILER), ns, true);
        return;
    }
    struct unwind_frame start;
    unwind_frame_from_context(&start, context);
    if (is_kernel)
        sample_kernel(thread, &start, ns);
    else
        sample_user_code(thread, &start, ns);
}

void cpu_sample_blocked(struct thread *thread, const ucontext_t *context, int64_t ns)
{
    struct cpu_state *state = state_of(thread);
    struct unwind_frame start;
    if (context)
        unwind_frame_from_context(&start, context);
    bool may_walk = context && !is_resting(state, &state->user_rest, &start);
    spool_ref stack = may_walk ? walk(thread, &start, &state->user_rest) : 0;
    cpu_sample_write(thread, tree_child(thread->writer.spool, stack, frame_pseudo(PSEUDO_BLOCKED)),
                     ns, false);
    spool_count(thread->writer.spool, COUNTER_BLOCKED_NS, ns);
}
