#include "common/ruby/lock.h"

enum { MAX_QUEUE_DISTANCE = 96, MAX_WAITING_THREADS = 4096, STACK_WORDS_SEARCHED = 64 };

static uintptr_t previous_of(struct stack_window *memory, uintptr_t link)
{
    return ruby_read_word(memory, link + offsetof(struct ruby_link, previous));
}

size_t ruby_lock_find_queue(struct stack_window *memory, uintptr_t address)
{
    for (size_t distance = sizeof address; distance < MAX_QUEUE_DISTANCE;
         distance += sizeof address) {
        uintptr_t first = ruby_read_word(memory, address + distance);
        if (ruby_is_pointer(first) && previous_of(memory, first) == address + distance)
            return distance;
    }
    return 0;
}

/* Spares idle threads the walk along a long queue. A link that was taken out keeps its pointers,
 * but its neighbours do not point back. */
static bool is_linked(struct stack_window *memory, uintptr_t link)
{
    uintptr_t next = ruby_read_word(memory, link);
    return next && next != link && previous_of(memory, next) == link;
}

bool ruby_lock_has_waiter(struct stack_window *memory, size_t queue, size_t *link, uintptr_t thread)
{
    uintptr_t head = ruby_read_word(memory, thread + RUBY_THREAD_RACTOR) + queue;
    /* From the end, where a thread that has just begun to wait is. */
    uintptr_t waiter = previous_of(memory, head);
    if (waiter == head || (*link && !is_linked(memory, thread + *link)))
        return false;
    for (size_t count = 0; waiter && waiter != head && count < MAX_WAITING_THREADS; count++) {
        if (waiter - thread < RUBY_THREAD_LINK_BYTES) {
            *link = waiter - thread;
            return true;
        }
        waiter = previous_of(memory, waiter);
    }
    return false;
}

uintptr_t ruby_lock_find_new_thread(const struct ruby_target *target, struct stack_window *memory,
                                    size_t queue, size_t *link, uintptr_t sp)
{
    for (size_t i = 0; i < STACK_WORDS_SEARCHED; i++) {
        uintptr_t thread;
        if (!window_read_word(memory, sp + i * sizeof thread, &thread))
            break;
        uintptr_t context = ruby_is_pointer(thread)
                                ? ruby_read_word(memory, thread + target->layout.thread_context)
                                : 0;
        if (!context ||
            ruby_read_word(memory, context + offsetof(struct ruby_context, thread)) != thread)
            continue;
        /* The thread that made it may not have queued it yet. */
        if ((queue && ruby_lock_has_waiter(memory, queue, link, thread)) ||
            (target->layout.queues_others &&
             !ruby_read_word(memory, context + offsetof(struct ruby_context, tag))))
            return thread;
    }
    return 0;
}
