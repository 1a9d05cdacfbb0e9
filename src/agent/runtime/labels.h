/* A label's key has a slot, and setting it is one store to thread->labels[slot]; the work is done
 * when something is measured. A new thread starts with its creator's labels. Async-signal-safe. */
#ifndef AGENT_RUNTIME_LABELS_H
#define AGENT_RUNTIME_LABELS_H

#include "agent/runtime/names.h"

/* The key's slot, or -1 when THREAD_LABEL_SLOTS other keys have them all. Needs no session. */
int labels_slot(struct name *key);

/* For a thread inside the agent. When the spool is full, the set lacks labels. */
spool_ref labels_of(struct thread *thread, const struct thread *subject);
spool_ref labels_with(struct thread *thread, spool_ref labels, struct name *key,
                      struct name *value);

#endif
