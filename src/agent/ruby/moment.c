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
static struct ruby_moment moment_of_collector(bool is_running)
{
    enum { MARKING, RUNNING, DONE, GENERATIONS_PER_CYCLE };
    uint64_t cycle = ruby_api.rb_gc_count() + 1;
    ruby_value state = ruby_api.rb_gc_latest_gc_info(ruby_api.state_key);
    struct ruby_moment moment = { is_running ? &ruby_probed_memory : &ruby_direct_memory,
                                  &ruby_probed_memory };
    if (state == ruby_api.marking)
        moment.phase = RUBY_GC_MARKING;
    else if (state == ruby_api.sweeping)
        moment.phase = RUBY_GC_SWEEPING;
    moment.generation = cycle * GENERATIONS_PER_CYCLE;
    moment.generation += moment.phase == RUBY_GC_MARKING ? MARKING : is_running ? RUNNING : DONE;
    if (ruby_vm.target.layout.compacts_in_slices && moment.phase == RUBY_GC_SWEEPING &&
        ruby_is_true(ruby_api.rb_gc_latest_gc_info(ruby_api.major_key)))
        moment.live = &ruby_probed_memory;
    return moment;
}

struct ruby_moment ruby_moment_at_safe_point(void)
{
    return moment_of_collector(ruby_api.rb_during_gc());
}

struct ruby_moment ruby_moment_now(struct stack_window *memory, const struct ruby_context *context,
                                   enum ruby_whereabouts whereabouts)
{
    bool is_running = ruby_api.rb_during_gc();
    bool has_lock = holds_lock(memory, context);
    struct ruby_moment moment = moment_of_collector(is_running);
    moment.is_collecting = is_running && has_lock;
    /* A Ractor keeps its lock while it waits, in libc, for another one to collect. */
    bool may_be_waiting = has_several_ractors && (is_running || whereabouts != RUBY_IN_VM_CODE);
    if (!has_lock || may_be_waiting || whereabouts == RUBY_ELSEWHERE)
        moment.live = moment.doubtful = &ruby_copied_memory;
    return moment;
}
