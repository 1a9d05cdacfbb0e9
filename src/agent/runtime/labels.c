#include "agent/runtime/labels.h"

_Atomic(struct name *) labels_keys[THREAD_LABEL_SLOTS];
_Atomic int labels_own_slots[OWN_LABEL_COUNT] = { -1, -1 };

static int find_slot(struct name *key, int limit)
{
    for (int slot = 0; key && slot < limit; slot++) {
        struct name *owner = atomic_load_explicit(&labels_keys[slot], memory_order_acquire);
        if (owner == key ||
            (!owner &&
             (atomic_compare_exchange_strong(&labels_keys[slot], &owner, key) || owner == key)))
            return slot;
    }
    return -1;
}

static int slots_for_program(void)
{
    return THREAD_LABEL_SLOTS - (labels_own_slots[OWN_LABEL_SPAN] < 0) -
           (labels_own_slots[OWN_LABEL_PROFILE] < 0);
}

int labels_slot(struct name *key)
{
    return find_slot(key, slots_for_program());
}

bool labels_have_free_slot(void)
{
    return !labels_keys[slots_for_program() - 1];
}

bool labels_take_own_slot(enum own_label label, struct name *key)
{
    if (labels_own_slots[label] < 0)
        labels_own_slots[label] = find_slot(key, THREAD_LABEL_SLOTS);
    return labels_own_slots[label] >= 0;
}

void labels_inherit(struct thread *thread, const struct thread *creator)
{
    for (int slot = 0; slot < THREAD_LABEL_SLOTS; slot++) {
        if (slot != labels_own_slots[OWN_LABEL_SPAN] && slot != labels_own_slots[OWN_LABEL_PROFILE])
            thread->labels[slot] = creator->labels[slot];
    }
}

spool_ref labels_with(struct thread *thread, spool_ref labels, struct name *key, struct name *value)
{
    spool_ref more =
        tree_label(thread->writer.spool, labels, names_use(thread, key), names_use(thread, value));
    if (!more)
        spool_count(thread->writer.spool, COUNTER_LOST_RECORDS, 1);
    return more ? more : labels;
}

spool_ref labels_collect(struct thread *thread, const struct thread *subject)
{
    spool_ref labels = 0;
    struct name *key;
    for (size_t slot = 0; slot < THREAD_LABEL_SLOTS &&
                          (key = atomic_load_explicit(&labels_keys[slot], memory_order_acquire));
         slot++) {
        struct name *value = subject->labels[slot];
        if (value)
            labels = labels_with(thread, labels, key, value);
    }
    return labels;
}
