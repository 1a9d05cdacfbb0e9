/* From Ruby 3.3, the thread that ends another's wait puts it in the GVL's queue without waking it.
 * And a collection begins and ends while the others lie still. So each look asks again. */
#include "agent/ruby/waits.h"

#include "agent/ruby/api.h"
#include "agent/ruby/state.h"
#include "agent/ruby/vm.h"
#include "agent/runtime/modules.h"
#include "common/ruby/lock.h"

/* A thread's routine has only libc's start-up and the agent's wrapper above it. */
enum { ROUTINE_DEPTH = 4 };

/* Where a thread has its link in the queue; 0 until one has been seen there. */
static size_t link_offset;

static uintptr_t word_at(uintptr_t address)
{
    return ruby_read_word(&ruby_copied_memory, address);
}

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

/* Its offset in a Ractor, or 0. */
static size_t queue(void)
{
    return ruby_vm.unknown & RUBY_UNKNOWN_LOCK ? 0 : ruby_vm.lock_holder + ruby_vm.lock_queue;
}

static bool is_in_queue(const struct ruby_wait *wait)
{
    return queue() &&
           ruby_lock_has_waiter(&ruby_copied_memory, queue(), &link_offset, wait->thread);
}

static struct ruby_wait wait_of(uintptr_t thread)
{
    return (struct ruby_wait){ thread, word_at(thread + RUBY_THREAD_RACTOR) + ruby_vm.lock_holder };
}

void ruby_waits_notice(struct capture *capture, const struct ruby_context *context)
{
    struct ruby_wait *wait = &ruby_state_of(capture->subject)->wait;
    *wait = context ? wait_of(context->thread) : (struct ruby_wait){ 0 };
    if (context || !was_started_by_vm(capture))
        return;
    /* Unless it is new, it is the timer thread, or is kept for the next Ruby thread. */
    if (ruby_vm.is_whole_module)
        capture->wait = WAIT_IDLE;
    uintptr_t thread = ruby_lock_find_new_thread(&ruby_vm.target, capture->window, queue(),
                                                 &link_offset, capture->start->sp);
    if (thread)
        *wait = wait_of(thread);
}

void ruby_waits_explain(const struct thread *subject, enum wait_kind *kind)
{
    struct ruby_wait *wait = &ruby_state_of(subject)->wait;
    if (!wait->thread || !ruby_vm_hold())
        return;
    /* It leaves the queue only to run. */
    wait->is_queued = wait->is_queued || is_in_queue(wait);
    if (wait->is_queued)
        *kind = ruby_api.rb_during_gc() ? WAIT_GC : WAIT_GVL;
    else if (*kind == WAIT_LOCK && ruby_api.rb_during_gc() && word_at(wait->lock) == wait->thread)
        *kind = WAIT_GC; /* it has its own Ractor's lock, and another Ractor has stopped it */
    ruby_vm_release();
}
