/* A label's key has a slot, and setting it is one store to thread->labels[slot]; the work is done
 * when something is measured. A new thread starts with its creator's labels. Async-signal-safe. */
#ifndef AGENT_RUNTIME_LABELS_H
#define AGENT_RUNTIME_LABELS_H

#include "agent/runtime/names.h"

/* The key's slot, or -1 when the program's other keys have them all. Needs no session. */
int labels_slot(struct name *key);
bool labels_have_free_slot(void);

/* That of the path of open spans, which a new thread does not inherit; -1 until it is taken. */
extern _Atomic int labels_span_slot;
bool labels_take_span_slot(struct name *key);

/* The slots are taken in order. */
extern _Atomic(struct name *) labels_keys[THREAD_LABEL_SLOTS];

spool_ref labels_collect(struct thread *thread, const struct thread *subject);

/* For a thread inside the agent. When the spool is full, the set lacks labels. */
static inline spool_ref labels_of(struct thread *thread, const struct thread *subject)
{
    return atomic_load_explicit(&labels_keys[0], memory_order_relaxed)
               ? labels_collect(thread, subject)
               : 0;
}

spool_ref labels_with(struct thread *thread, spool_ref labels, struct name *key,
                      struct name *value);

#endif
