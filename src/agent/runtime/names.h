/* Interned strings. A name outlives sessions and forks, and is written to each spool that uses it.
 * Async-signal-safe and lock-free. */
#ifndef AGENT_RUNTIME_NAMES_H
#define AGENT_RUNTIME_NAMES_H

#include "agent/runtime/thread.h"

enum { NAME_MAX_BYTES = 4096 };

struct name {
    _Atomic(struct name *) children[2];
    uint64_t hash;
    uint32_t number; /* from 1 */
    uint32_t size;
    _Atomic uint32_t written_epoch;
    char bytes[]; /* followed by a NUL */
};

/* Cuts at NAME_MAX_BYTES. NULL when the agent's memory is spent. Needs no session. */
struct name *names_intern(const void *bytes, size_t size);

void names_write(struct thread *thread, struct name *name);

/* The number by which the spool knows the name; 0 for NULL. For a thread inside the agent. */
static inline uint32_t names_use(struct thread *thread, struct name *name)
{
    if (name && atomic_load_explicit(&name->written_epoch, memory_order_relaxed) != thread->epoch)
        names_write(thread, name);
    return name ? name->number : 0;
}

#endif
