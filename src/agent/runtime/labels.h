/* A label's key has a slot, and setting it is one store to thread->labels[slot]; the work is done
 * when something is measured. A new thread starts with its creator's labels. Async-signal-safe. */
#ifndef AGENT_RUNTIME_LABELS_H
#define AGENT_RUNTIME_LABELS_H

#include "agent/runtime/names.h"

/* The key's slot, or -1 when the program's other keys have them all. Needs no session. */
int labels_slot(struct name *key);
bool labels_have_free_slot(void);

/* The agent's own labels, which a new thread does not inherit: the path of its open spans, and the
 * profile that it has to itself. A slot is -1 until it is taken. */
enum own_label { OWN_LABEL_SPAN, OWN_LABEL_PROFILE, OWN_LABEL_COUNT };
extern _Atomic int labels_own_slots[OWN_LABEL_COUNT];
bool labels_take_own_slot(enum own_label label, struct name *key);

static inline struct name *labels_own(const struct thread *thread, enum own_label label)
{
    int slot = labels_own_slots[label];
    return slot >= 0 ? thread->labels[slot] : NULL;
}

/* False while the session serves only threads that have profiles of their own, for any other. */
static inline bool labels_are_wanted(const struct thread *thread)
{
    return !session->settings.thread_profile || labels_own(thread, OWN_LABEL_PROFILE);
}

void labels_inherit(struct thread *thread, const struct thread *creator);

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
