/* Finds the tally of a stack that the thread has had before, without a walk. A walk has to wait for
 * each frame before it can read the next; here the places of all are guessed from the last stack
 * that began alike, read at once, and hashed. A wrong guess gives a hash that leads nowhere.
 * Async-signal-safe, and for a thread inside the agent. */
#ifndef AGENT_HEAP_SHORTCUTS_H
#define AGENT_HEAP_SHORTCUTS_H

#include "agent/runtime/thread.h"

/* A thread's own, for one session. */
struct shortcuts;

struct shortcut_query {
    const struct unwind_frame *start;
    uintptr_t caller; /* of the allocator; only improves the guess */
    spool_ref labels;
};

/* Before any other call, while no thread makes one. */
void shortcuts_prepare(void);

/* NULL for want of memory, which may be freed too. */
struct shortcuts *shortcuts_create(void);
void shortcuts_free(struct shortcuts *shortcuts);

/* The tally, or 0. */
spool_ref shortcuts_find(const struct shortcuts *shortcuts, struct shortcut_query query);
/* For the stack that the thread has just captured. It may choose not to keep it. */
void shortcuts_offer(struct shortcuts *shortcuts, struct thread *thread,
                     struct shortcut_query query, spool_ref tally);

#endif
