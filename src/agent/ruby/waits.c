#include "agent/ruby/waits.h"

#include "agent/ruby/api.h"
#include "agent/ruby/state.h"
#include "agent/ruby/vm.h"
#include "agent/runtime/modules.h"
#include "common/ruby/lock.h"

/* A thread's routine has only libc's start-up and the agent's wrapper above it. */
enum { ROUTINE_DEPTH = 4 };

static bool was_started_by_vm(const struct capture *capture)
{
    const struct walk *walk = &capture->walk;
    if (!ruby_vm.is_whole_module ||
        capture->subject->thread_pointer == ruby_vm.first_thread_pointer ||
        walk->frames[walk->count - 1].word == frame_pseudo(PSEUDO_TRUNCATED))
        return false;
    uint32_t vm = frame_native_module(modules_frame(capture->thread, ruby_vm.target.module.start));
    for (size_t depth = 1; depth <= LESSER(walk->count, ROUTINE_DEPTH); depth++) {
        frame_word word = walk->frames[walk->count - depth].word;
        if (frame_kind_of(word) == FRAME_NATIVE && frame_native_module(word) == vm)
            return true;
    }
    return false;
}

static struct ruby_lock *lock(void)
{
    static struct ruby_lock lock;
    lock.holder = ruby_vm.lock_holder;
    lock.queue = ruby_vm.unknown & RUBY_UNKNOWN_LOCK ? 0 : ruby_vm.lock_holder + ruby_vm.lock_queue;
    return &lock;
}

void ruby_waits_notice(struct capture *capture, const struct ruby_context *context)
{
    const struct ruby_target *target = &ruby_vm.target;
    struct ruby_waiter *waiter = &ruby_state_of(capture->subject)->waiter;
    *waiter = (struct ruby_waiter){ 0 };
    if (context) {
        waiter->thread = context->thread;
        waiter->mutex = ruby_lock_find_mutex(target, capture->window, context->thread);
    } else if (was_started_by_vm(capture)) {
        /* Unless it is new, it is the timer thread, or is kept for the next Ruby thread. */
        capture->wait = WAIT_IDLE;
        waiter->thread =
            ruby_lock_find_new_thread(target, capture->window, lock(), capture->start->sp);
    }
}

void ruby_waits_explain(const struct thread *subject, struct wait *wait)
{
    struct ruby_waiter *waiter = &ruby_state_of(subject)->waiter;
    if (!waiter->thread || !ruby_vm_hold())
        return;
    ruby_lock_explain(&ruby_vm.target, &ruby_copied_memory, lock(), ruby_api.rb_during_gc(), waiter,
                      wait);
    ruby_vm_release();
}
