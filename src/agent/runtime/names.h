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

/* Each kind of name has its own share of the agent's memory, so that none can use up another's. */
enum name_pool { NAMES_OF_CODE, NAMES_OF_FILES, NAMES_OF_LABELS, NAMES_EXISTING };

/* Cuts at NAME_MAX_BYTES. NULL when the name is new and the pool is spent, as NAMES_EXISTING always
 * is. Needs no session. */
struct name *names_intern_in(enum name_pool pool, const void *bytes, size_t size);

/* In NAMES_OF_CODE. A failure inside the agent is counted in the spool. */
struct name *names_intern(const void *bytes, size_t size);

/* The same for the name of an interpreted frame, which its writer repeats in each spool. A program
 * may compile code without end, so it lasts only until names_recycle_frames() returns true. */
struct name *names_intern_frame(const void *bytes, size_t size);
/* For while a spool is replaced: once those names have doubled, frees them all. */
bool names_recycle_frames(void);

/* For a name that its maker keeps elsewhere, and that is not interned. */
uint32_t names_take_number(void);

void names_write(struct thread *thread, struct name *name);

/* The number by which the spool knows the name; 0 for NULL. For a thread inside the agent. */
static inline uint32_t names_use(struct thread *thread, struct name *name)
{
    if (name && atomic_load_explicit(&name->written_epoch, memory_order_relaxed) != thread->epoch)
        names_write(thread, name);
    return name ? name->number : 0;
}

#endif
