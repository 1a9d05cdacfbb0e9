/* From Ruby 3.3, the thread that ends another's wait puts it in the GVL's queue without waking it.
 * And a collection begins and ends while the others lie still. So each look asks again. */
#include "agent/ruby/waits.h"

#include "agent/ruby/api.h"
#include "agent/ruby/state.h"
#include "agent/ruby/vm.h"
#include "agent/runtime/modules.h"

enum {
    MAX_WAITING_THREADS = 4096,
    /* A thread's routine has only libc's start-up and the agent's wrapper above it. */
    ROUTINE_DEPTH = 4,
    STACK_WORDS_SEARCHED = 64,
};

struct link {
    uintptr_t next;
    uintptr_t previous;
};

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

/* Spares idle threads the walk along a long queue. A link that was taken out keeps its pointers,
 * but its neighbours do not point back. */
static bool may_be_linked(uintptr_t thread)
{
    if (!link_offset)
        return true;
    uintptr_t link = thread + link_offset;
    uintptr_t next = word_at(link);
    return next && next != link && word_at(next + offsetof(struct link, previous)) == link;
}

static bool is_in_queue(const struct ruby_wait *wait)
{
    if (ruby_vm.unknown & RUBY_UNKNOWN_LOCK)
        return false;
    uintptr_t queue = wait->lock + ruby_vm.lock_queue;
    /* From the end, where a thread that has just begun to wait is. */
    uintptr_t link = word_at(queue + offsetof(struct link, previous));
    if (link == queue || !may_be_linked(wait->thread))
        return false;
    for (size_t count = 0; link && link != queue && count < MAX_WAITING_THREADS; count++) {
        if (link - wait->thread < RUBY_THREAD_LINK_BYTES) {
            link_offset = link - wait->thread;
            return true;
        }
        link = word_at(link + offsetof(struct link, previous));
    }
    return false;
}

static struct ruby_wait wait_of(uintptr_t thread)
{
    return (struct ruby_wait){ thread, word_at(thread + RUBY_THREAD_RACTOR) + ruby_vm.lock_holder };
}

/* Before Ruby 3.3, a new thread gets its context only with its first turn. Until then, only the
 * registers that its callers saved say which it is. */
static struct ruby_wait find_first_wait(const struct capture *capture)
{
    for (size_t i = 0; i < STACK_WORDS_SEARCHED; i++) {
        uintptr_t thread;
        if (!window_read_word(capture->window, capture->start->sp + i * sizeof thread, &thread))
            break;
        uintptr_t context =
            ruby_is_pointer(thread) ? word_at(thread + ruby_vm.target.layout.thread_context) : 0;
        if (!context || word_at(context + offsetof(struct ruby_context, thread)) != thread)
            continue;
        struct ruby_wait wait = wait_of(thread);
        wait.is_queued = is_in_queue(&wait);
        /* The thread that made it may not have come to that yet. */
        if (wait.is_queued || (ruby_vm.target.layout.queues_others &&
                               !word_at(context + offsetof(struct ruby_context, tag))))
            return wait;
    }
    return (struct ruby_wait){ 0 };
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
    *wait = find_first_wait(capture);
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
