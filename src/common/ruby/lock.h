/* What a blocked Ruby thread waits for: a Ractor's GVL, or a Mutex; and who holds that. */
#ifndef COMMON_RUBY_LOCK_H
#define COMMON_RUBY_LOCK_H

#include "common/ruby/target.h"
#include "common/wall/wait.h"

struct ruby_link {
    uintptr_t next;
    uintptr_t previous;
};

/* The distance from an address in a Ractor's lock to its queue, which is the first ring after it
 * that is linked both ways; or 0. */
size_t ruby_lock_find_queue(struct stack_window *memory, uintptr_t address);

/* Offsets in a Ractor, or 0 where they are unknown. */
struct ruby_lock {
    size_t holder;
    size_t queue;
    size_t link; /* of a thread's link in that queue, in the thread; 0 until one is seen there */
};

/* The structure of the Mutex that a blocked thread waits for, or 0. A Monitor has one, and so does
 * a file that is being required. */
uintptr_t ruby_lock_find_mutex(const struct ruby_target *target, struct stack_window *memory,
                               uintptr_t thread);

struct ruby_waiter {
    uintptr_t thread;
    uintptr_t mutex; /* or 0 */
    bool is_queued;  /* for the GVL, at an earlier look at this wait */
};

/* From Ruby 3.3, the thread that ends another's wait puts it in the GVL's queue without waking it.
 * And a collection begins and ends while the others lie still. So each look asks again. */
void ruby_lock_explain(const struct ruby_target *target, struct stack_window *memory,
                       struct ruby_lock *lock, bool is_collecting, struct ruby_waiter *waiter,
                       struct wait *wait);

/* A new thread gets its context only with its first turn. Until then, only the registers that its
 * callers saved near `sp` say which it is. Gives that thread, or 0. */
uintptr_t ruby_lock_find_new_thread(const struct ruby_target *target, struct stack_window *memory,
                                    struct ruby_lock *lock, uintptr_t sp);

#endif
