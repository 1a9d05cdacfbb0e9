/* The queue of the threads that wait for a Ractor's GVL. */
#ifndef COMMON_RUBY_LOCK_H
#define COMMON_RUBY_LOCK_H

#include "common/ruby/target.h"

struct ruby_link {
    uintptr_t next;
    uintptr_t previous;
};

/* The distance from an address in a Ractor's lock to its queue, which is the first ring after it
 * that is linked both ways; or 0. */
size_t ruby_lock_find_queue(struct stack_window *memory, uintptr_t address);

/* `queue` is an offset in the thread's Ractor. `link` starts as 0, and is kept from call to call.
 */
bool ruby_lock_has_waiter(struct stack_window *memory, size_t queue, size_t *link,
                          uintptr_t thread);

/* A new thread gets its context only with its first turn. Until then, only the registers that its
 * callers saved near `sp` say which it is. Gives that thread, or 0. */
uintptr_t ruby_lock_find_new_thread(const struct ruby_target *target, struct stack_window *memory,
                                    size_t queue, size_t *link, uintptr_t sp);

#endif
