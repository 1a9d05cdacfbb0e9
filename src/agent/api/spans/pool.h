/* The spans that are open. They are the agent's, and the program holds only handles, so one that is
 * ended twice, late or never does no harm. Async-signal-safe and lock-free. For a thread inside the
 * agent. */
#ifndef AGENT_API_SPANS_POOL_H
#define AGENT_API_SPANS_POOL_H

#include "agent/api/spans/paths.h"

enum { SPAN_MOST_INNER_NAMES = 64, SPAN_OWN_NAME_BYTES = 200 };

/* How often spans of one name have ended inside another, at any depth. */
struct inner_count {
    uint32_t name_hash;
    uint32_t count;
    int64_t total_ns;
    struct span_path *path; /* of the first */
};

struct open_span {
    _Atomic uint64_t handle; /* under 2^62; 0 while it is free */
    uint32_t uses;
    uint64_t outer; /* a handle, or 0 */
    struct span_path *path;
    uint64_t lane_bit;            /* that it has taken, or 0 */
    _Atomic uint64_t inner_lanes; /* that are taken */
    int64_t began_ns;
    struct thread *thread; /* that began it */
    uint32_t thread_number;
    uint32_t written_bytes;             /* of that thread's chunk, at the beginning */
    char own_name[SPAN_OWN_NAME_BYTES]; /* if the path is lumped */
    uint32_t inner_name_count;
    uint32_t next_evicted;
    struct inner_count inner[SPAN_MOST_INNER_NAMES];
};

/* False without memory. */
bool pool_prepare(void);
/* Between sessions. */
void pool_forget(void);

/* A span with a new handle, or NULL. When too many are open, an old one makes way, and
 * `has_evicted` is set. `hint` is the calling thread's, and keeps it among spans that no other
 * uses. */
struct open_span *pool_take(uint32_t *hint, bool *has_evicted);

/* NULL for 0, and for a handle whose span has ended. */
struct open_span *pool_find(uint64_t handle);

/* As pool_find(), but only one caller gets it, and must then release it. */
struct open_span *pool_close(uint64_t handle);
void pool_release(struct open_span *span, uint32_t *hint);

#endif
