/* A thread's shadow stack: the calls in progress, each with its place in the spool's call tree. A
 * language's hooks decide what is a call and a return; this counts and times them. All of it is
 * async-signal-safe, and for a thread inside the agent. */
#ifndef AGENT_CALLS_SHADOW_H
#define AGENT_CALLS_SHADOW_H

#include "agent/calls/clock.h"
#include "agent/runtime/labels.h"
#include "common/base/hash.h"
#include "common/spool/calls.h"

enum { SHADOW_EDGE_BITS = 12, SHADOW_WORD_BITS = 11, SHADOW_LATE_CALLS = 256 };

/* A path of the call tree. */
struct call_path {
    _Atomic int64_t *values; /* by enum call_value */
    spool_ref node;
    uint32_t depth;
};

struct call {
    struct call_path path;
    /* The rest is the hooks' own. */
    uintptr_t position;
    uintptr_t identity;
    uintptr_t site;
    uintptr_t hook_site;
};

/* Whatever tells the hooks that a call is like one they have seen. */
struct call_key {
    uint64_t words[3];
};

struct call_edge {
    struct call_key key;
    spool_ref caller;
    spool_ref labels;
    struct call_path path;
};

struct shadow {
    struct call *top; /* calls[0] stands for no call */
    struct call *calls;
    struct call *end;
    int64_t last_ticks;
    int64_t pace_ticks; /* 1 while calibrating, which so counts its events */
    int64_t pace_due_ticks;
    bool is_measuring;
    bool is_calibrating; /* so nothing goes to the spool */
    /* The recording's count of changes, as it was last seen; and the same, or else a value that it
     * never has, unless the session is measuring by the counter. */
    const _Atomic uint32_t *changes;
    uint32_t changes_seen;
    int64_t changes_if_usual;
    /* The hooks' own: whose calls these are, and down to where its machine stack has room. */
    uintptr_t context;
    uintptr_t checked_stack;
    _Atomic int64_t unused_values[CALL_VALUE_COUNT];
    /* Functions that a signal handler called while the thread was inside the agent. */
    _Atomic uint32_t late_count;
    uintptr_t late_functions[SHADOW_LATE_CALLS];
    struct call_edge edges[1 << SHADOW_EDGE_BITS];
    /* For hooks whose frame words are slow to find. */
    struct {
        struct call_key key;
        frame_word word;
    } words[1 << SHADOW_WORD_BITS];
};

/* Whether the session traces calls. */
extern bool shadow_is_wanted;
/* The hooks of an interpreter are at work, so native ones would count the same time again. */
extern bool shadow_is_interpreters;

/* When a session begins. */
void shadow_start_process_clock(void);

struct shadow *shadow_create(struct thread *thread);
void shadow_destroy(struct shadow *shadow);

/* Where the thread keeps its shadow stack, which is NULL until its first event. */
static inline struct shadow **shadow_slot(struct thread *thread)
{
    return THREAD_STATE(thread, FEATURE_CALLS, struct shadow *);
}

/* NULL when there is no memory for it. */
static inline struct shadow *shadow_of(struct thread *thread)
{
    struct shadow *shadow = *shadow_slot(thread);
    return LIKELY(shadow) ? shadow : shadow_create(thread);
}

static inline void shadow_charge(struct shadow *shadow, int64_t ticks)
{
    _Atomic int64_t *values = shadow->top->path.values;
    tally_add_unshared(&values[CALL_TICKS], ticks);
    tally_add_unshared(&values[CALL_PACES], shadow->pace_ticks);
}

void shadow_advance_slowly(struct shadow *shadow);

/* Begins each event: the time since the last one was the top call's own. */
static inline void shadow_advance(struct shadow *shadow)
{
    if (UNLIKELY(shadow->last_ticks > shadow->pace_due_ticks ||
                 atomic_load_explicit(shadow->changes, memory_order_relaxed) !=
                     shadow->changes_if_usual)) {
        shadow_advance_slowly(shadow);
        return;
    }
    int64_t now_ticks = call_clock_read_counter();
    shadow_charge(shadow, now_ticks - shadow->last_ticks);
    shadow->last_ticks = now_ticks;
}

static inline uint64_t call_key_hash(struct call_key key, uint64_t more, unsigned bits)
{
    return ((key.words[0] ^ key.words[1] << 7) + (key.words[2] ^ more << 23)) * HASH_GOLDEN_RATIO >>
           (64 - bits);
}

static inline bool call_key_equals(struct call_key left, struct call_key right)
{
    return left.words[0] == right.words[0] && left.words[1] == right.words[1] &&
           left.words[2] == right.words[2];
}

/* Where the path of this call from the top one is remembered, if shadow_edge_matches(). */
static inline struct call_edge *shadow_edge(struct shadow *shadow, struct call_key key,
                                            spool_ref labels)
{
    return &shadow->edges[call_key_hash(key, shadow->top->path.node + labels, SHADOW_EDGE_BITS)];
}

static inline bool shadow_edge_matches(const struct shadow *shadow, const struct call_edge *edge,
                                       struct call_key key, spool_ref labels)
{
    return call_key_equals(edge->key, key) && edge->caller == shadow->top->path.node &&
           edge->labels == labels && edge->path.values;
}

static inline void shadow_remember(struct shadow *shadow, struct call_key key, spool_ref labels,
                                   struct call_path path)
{
    *shadow_edge(shadow, key, labels) =
        (struct call_edge){ key, shadow->top->path.node, labels, path };
}

/* The path of a call of `word` from the top call. `values` is NULL when the spool is full. */
struct call_path shadow_find_path(struct thread *thread, struct shadow *shadow, frame_word word,
                                  spool_ref labels);

/* Makes `path` the top call and returns that, for the hooks to fill in; or NULL. `count` is 1, or 0
 * for a call that began before the hooks saw it. */
struct call *shadow_push(struct thread *thread, struct shadow *shadow, struct call_path path,
                         int count);

static inline bool shadow_has_room(const struct shadow *shadow)
{
    return shadow->top + 1 < shadow->end;
}

/* The same for a remembered edge, when there is room. */
static inline struct call *shadow_push_edge(struct shadow *shadow, const struct call_edge *edge)
{
    struct call *call = ++shadow->top;
    call->path = edge->path;
    tally_add_unshared(&edge->path.values[CALL_COUNT], shadow->is_measuring);
    return call;
}

static inline bool shadow_is_empty(const struct shadow *shadow)
{
    return shadow->top == shadow->calls;
}

/* Empties the stack, and forgets every path. */
void shadow_reset(struct shadow *shadow);
/* After a hook that was cut short: drops what it may have half written. */
void shadow_repair(struct shadow *shadow);

#endif
