/* The paths of spans, interned for one session within a fixed amount of memory. Async-signal-safe
 * and lock-free. For a thread inside the agent. */
#ifndef AGENT_API_SPANS_PATHS_H
#define AGENT_API_SPANS_PATHS_H

#include "agent/runtime/names.h"
#include "common/spool/spans.h"

enum { SPAN_MOST_DEPTH = 32, SPAN_KEY_BYTES = 32, SPAN_NAME_BYTES = 1024 };

/* One span's part of a path. */
struct span_step {
    const char *key; /* of the label that it sets, or "" */
    const char *name;
    uint8_t lane;
};

struct span_path {
    _Atomic(struct span_path *) children[2]; /* of the search tree */
    uint64_t hash;
    struct span_path *outer;
    _Atomic uint32_t inner_count;
    uint32_t depth;
    uint32_t name_hash; /* of the last step alone */
    bool is_lumped;     /* the last step stands for all the names that found no room */
    uint8_t lane;
    char key[SPAN_KEY_BYTES];
    const char *name;
    struct name *text; /* the value of SPAN_LABEL_KEY */

    /* The account's. Threads race for these, which at worst keeps a span too many or too few. */
    _Atomic uint64_t label_set; /* with only this label: the spool's serial, then the node */
    uint32_t generation;
    int64_t slowest_ns[SPAN_MOST_KEPT_BY_NAME];
    uint64_t repeats;
    uint64_t last_site_repeats;
    uint64_t next_site_repeats;
};

/* Its last step, under another name. */
static inline struct span_step paths_step(const struct span_path *path, const char *name)
{
    return (struct span_step){ path->key, name, path->lane };
}

/* False without memory. */
bool paths_prepare(void);
/* Between sessions. */
void paths_forget(void);

/* `outer`, which may be NULL, with one more step. Beyond the limits on names, the step is lumped
 * with others; beyond those on depth and length, it replaces the innermost. NULL without room. */
struct span_path *paths_find(struct span_path *outer, struct span_step step);

/* The same from a reserve, for the few lumped spans that deserve their names. NULL if it is spent.
 */
struct span_path *paths_find_in_reserve(struct span_path *outer, struct span_step step);

#endif
