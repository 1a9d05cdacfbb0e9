#include "agent/ruby/moment.h"

#include "agent/ruby/vm.h"

static _Atomic bool has_several_ractors;

static bool holds_lock(struct stack_window *memory, const struct ruby_context *context)
{
    uintptr_t ractor = ruby_read_word(memory, context->thread + RUBY_THREAD_RACTOR);
    if (ractor != ruby_vm.first_ractor && !has_several_ractors)
        has_several_ractors = true;
    return ractor && ruby_vm.lock_holder &&
           ruby_read_word(memory, ractor + ruby_vm.lock_holder) == context->thread;
}

/* An object that is alive while marking goes on may still be swept in the same cycle, and one that
 * is alive while the collector runs may still be moved by it. */
enum { MARKING, RUNNING, DONE, GENERATIONS_PER_CYCLE };

/* Ruby tells only the kind of its latest cycle, so one that passed unseen counts as major. While a
 * cycle begins, its number and its kind may not agree yet: `is_settled` rules that out. */
static uint64_t last_major_cycle(uint64_t cycle, bool is_major, bool is_settled)
{
    /* The last cycle that was seen, and above it the last that may have been major. */
    static _Atomic uint64_t seen;
    uint64_t word = atomic_load_explicit(&seen, memory_order_relaxed);
    uint64_t last = (uint32_t)word;
    if (cycle == last)
        return word >> 32;
    uint64_t major = is_major ? cycle : cycle == last + 1 ? word >> 32 : cycle - 1;
    if (is_settled && cycle <= UINT32_MAX)
        atomic_store_explicit(&seen, major << 32 | cycle, memory_order_relaxed);
    return major;
}

/* A cycle that has been seen to be over. To ask Ruby for its state again costs more than to name a
 * frame. */
static _Atomic uint64_t finished_cycle;

/* `is_alone`: no other thread can be running the collector. */
static struct ruby_moment moment_of_collector(struct stack_window *probed, bool is_running,
                                              bool is_alone)
{
    uint64_t cycle = ruby_api.rb_gc_count() + 1;
    bool is_over =
        !is_running && cycle == atomic_load_explicit(&finished_cycle, memory_order_acquire);
    ruby_value state = is_over ? 0 : ruby_api.rb_gc_latest_gc_info(ruby_api.state_key);
    bool is_major = !is_over && ruby_is_true(ruby_api.rb_gc_latest_gc_info(ruby_api.major_key));
    struct ruby_moment moment = { is_running ? probed : &ruby_direct_memory, probed };
    if (state == ruby_api.marking)
        moment.phase = RUBY_GC_MARKING;
    else if (state == ruby_api.sweeping)
        moment.phase = RUBY_GC_SWEEPING;
    moment.generation = cycle * GENERATIONS_PER_CYCLE;
    moment.generation += moment.phase == RUBY_GC_MARKING ? MARKING : is_running ? RUNNING : DONE;
    if (is_alone || cycle == ruby_api.rb_gc_count() + 1) {
        uint64_t major = last_major_cycle(cycle, is_major, is_alone && !is_running);
        moment.old_generation = LESSER(major * GENERATIONS_PER_CYCLE + DONE, moment.generation);
    }
    if (!is_over && is_alone && !is_running && moment.phase == RUBY_GC_OTHER)
        atomic_store_explicit(&finished_cycle, cycle, memory_order_release);
    if (ruby_vm.target.layout.compacts_in_slices && moment.phase == RUBY_GC_SWEEPING && is_major)
        moment.live = probed;
    return moment;
}

struct ruby_moment ruby_moment_at_safe_point(void)
{
    return moment_of_collector(&ruby_probed_memory, ruby_api.rb_during_gc(), false);
}

struct ruby_moment ruby_moment_now(struct stack_window *memory, const struct ruby_context *context,
                                   enum ruby_whereabouts whereabouts)
{
    bool is_running = ruby_api.rb_during_gc();
    bool has_lock =
        holds_lock(whereabouts == RUBY_ELSEWHERE ? memory : &ruby_direct_memory, context);
    /* A Ractor keeps its lock while it waits, in libc, for another one to collect. */
    bool may_be_waiting = has_several_ractors && (is_running || whereabouts != RUBY_IN_VM_CODE);
    bool is_alone = has_lock && !may_be_waiting && whereabouts != RUBY_ELSEWHERE;
    struct ruby_moment moment = moment_of_collector(memory, is_running, is_alone);
    moment.is_collecting = is_running && has_lock;
    if (!is_alone)
        moment.live = moment.doubtful = &ruby_copied_memory;
    return moment;
}
