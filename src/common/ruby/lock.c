#include "common/ruby/lock.h"

enum {
    MAX_QUEUE_DISTANCE = 96,
    MAX_WAITING_THREADS = 4096,
    STACK_WORDS_SEARCHED = 64,
    THREAD_WORDS_SEARCHED = 56,
};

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

static bool is_in_queue(struct stack_window *memory, struct ruby_lock *lock, uintptr_t thread)
{
    if (!lock->queue)
        return false;
    uintptr_t head = ruby_read_word(memory, thread + RUBY_THREAD_RACTOR) + lock->queue;
    /* From the end, where a thread that has just begun to wait is. */
    uintptr_t waiter = previous_of(memory, head);
    if (waiter == head || (lock->link && !is_linked(memory, thread + lock->link)))
        return false;
    for (size_t count = 0; waiter && waiter != head && count < MAX_WAITING_THREADS; count++) {
        if (waiter - thread < RUBY_THREAD_LINK_BYTES) {
            lock->link = waiter - thread;
            return true;
        }
        waiter = previous_of(memory, waiter);
    }
    return false;
}

/* 0 for what is no thread. */
static uintptr_t context_of(const struct ruby_target *target, struct stack_window *memory,
                            uintptr_t thread)
{
    uintptr_t context = ruby_is_pointer(thread)
                            ? ruby_read_word(memory, thread + target->layout.thread_context)
                            : 0;
    return context &&
                   ruby_read_word(memory, context + offsetof(struct ruby_context, thread)) == thread
               ? context
               : 0;
}

uintptr_t ruby_lock_find_new_thread(const struct ruby_target *target, struct stack_window *memory,
                                    struct ruby_lock *lock, uintptr_t sp)
{
    for (size_t i = 0; i < STACK_WORDS_SEARCHED; i++) {
        uintptr_t thread;
        if (!window_read_word(memory, sp + i * sizeof thread, &thread))
            break;
        uintptr_t context = context_of(target, memory, thread);
        if (!context)
            continue;
        /* The thread that made it may not have queued it yet. */
        if (is_in_queue(memory, lock, thread) ||
            (target->layout.queues_others &&
             !ruby_read_word(memory, context + offsetof(struct ruby_context, tag))))
            return thread;
    }
    return 0;
}

/* Its type, which begins with its name, is its first field, or from Ruby 4.0 its second. */
static uintptr_t data_of_mutex(struct stack_window *memory, ruby_value value)
{
    struct ruby_object object;
    if (!ruby_read_object(memory, value, &object) ||
        (object.flags & RUBY_TYPE_MASK) != RUBY_TYPE_DATA)
        return 0;
    uintptr_t type = object.fields[ruby_is_pointer(object.fields[1]) ? 1 : 0];
    char name[sizeof "mutex"];
    return window_read(memory, ruby_read_word(memory, type), name, sizeof name) &&
                   memcmp(name, "mutex", sizeof name) == 0
               ? object.fields[2]
               : 0;
}

/* Patch releases move the field. It follows the function that would wake the thread, that
 * function's argument, and in some releases a counter. */
uintptr_t ruby_lock_find_mutex(const struct ruby_target *target, struct stack_window *memory,
                               uintptr_t thread)
{
    uintptr_t words[THREAD_WORDS_SEARCHED];
    if (!window_read(memory, thread, words, sizeof words))
        return 0;
    for (size_t i = 0; i + 3 < COUNT_OF(words); i++) {
        for (size_t field = i + 2; field <= i + 3 && ruby_span_holds(target->module, words[i]);
             field++) {
            uintptr_t mutex = data_of_mutex(memory, words[field]);
            if (mutex)
                return mutex;
        }
    }
    return 0;
}

/* A Mutex begins with its owner's fiber, or from Ruby 4.0 with a number and then the thread. A
 * fiber has its context inside it, where the waiter's own fiber has it too. */
static uintptr_t owner_of_mutex(const struct ruby_target *target, struct stack_window *memory,
                                const struct ruby_waiter *waiter)
{
    uintptr_t fields[2];
    if (!window_read(memory, waiter->mutex, fields, sizeof fields) || !fields[0])
        return 0;
    if (context_of(target, memory, fields[1]))
        return fields[1];
    uintptr_t context = context_of(target, memory, waiter->thread);
    uintptr_t fiber = ruby_read_word(memory, context + offsetof(struct ruby_context, fiber));
    return ruby_read_word(memory,
                          fields[0] + (context - fiber) + offsetof(struct ruby_context, thread));
}

static void set_holder(const struct ruby_layout *layout, struct stack_window *memory,
                       uintptr_t thread, struct wait *wait)
{
    uintptr_t native = thread && layout->thread_native
                           ? ruby_read_word(memory, thread + layout->thread_native)
                           : thread;
    wait->holder_tid = 0;
    wait->holder_handle = native ? ruby_read_word(memory, native + layout->native_handle) : 0;
}

static uintptr_t holder_of_gvl(struct stack_window *memory, const struct ruby_lock *lock,
                               uintptr_t thread)
{
    uintptr_t ractor = ruby_read_word(memory, thread + RUBY_THREAD_RACTOR);
    return lock->holder ? ruby_read_word(memory, ractor + lock->holder) : 0;
}

void ruby_lock_explain(const struct ruby_target *target, struct stack_window *memory,
                       struct ruby_lock *lock, bool is_collecting, struct ruby_waiter *waiter,
                       struct wait *wait)
{
    /* It leaves the queue only to run. */
    waiter->is_queued = waiter->is_queued || is_in_queue(memory, lock, waiter->thread);
    if (waiter->is_queued) {
        wait->kind = is_collecting ? WAIT_GC : WAIT_GVL;
        uintptr_t holder = holder_of_gvl(memory, lock, waiter->thread);
        set_holder(&target->layout, memory, holder == waiter->thread ? 0 : holder, wait);
    } else if (waiter->mutex) {
        wait->kind = WAIT_LOCK;
        set_holder(&target->layout, memory, owner_of_mutex(target, memory, waiter), wait);
    } else if (wait->futex && is_collecting &&
               holder_of_gvl(memory, lock, waiter->thread) == waiter->thread) {
        wait->kind = WAIT_GC; /* it has its own Ractor's lock, and another Ractor has stopped it */
    }
}
