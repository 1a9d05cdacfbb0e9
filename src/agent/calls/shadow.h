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
    bool is_measuring;
    bool is_calibrating; /* so nothing goes to the spool */
    uint32_t pause_count;
    uintptr_t context; /* the hooks' own */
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

struct shadow *shadow_create(struct thread *thread);

/* NULL when there is no memory for it. */
static inline struct shadow *shadow_of(struct thread *thread)
{
    struct shadow *shadow = *THREAD_STATE(thread, FEATURE_CALLS, struct shadow *);
    return LIKELY(shadow) ? shadow : shadow_create(thread);
}

int64_t shadow_share_process_time(int64_t now_ticks);

/* Begins each event: the time since the last one was the top call's own. */
static inline void shadow_advance(struct shadow *shadow)
{
    int64_t now_ticks = call_clock_read();
    int64_t ticks = now_ticks - shadow->last_ticks;
    shadow->last_ticks = now_ticks;
    if (UNLIKELY(call_clock_source.id == CLOCK_PROCESS_CPUTIME_ID))
        ticks = shadow_share_process_time(now_ticks);
    uint32_t pause_count =
        atomic_load_explicit(&session->recording->pause_count, memory_order_relaxed);
    if (LIKELY(shadow->is_measuring && pause_count == shadow->pause_count)) {
        tally_add_unshared(&shadow->top->path.values[CALL_TICKS], ticks);
        tally_add_unshared(&shadow->top->path.values[CALL_STRETCHES], 1);
    }
    shadow->pause_count = pause_count;
    shadow->is_measuring = session_is_measuring() || shadow->is_calibrating;
}

static inline uint64_t call_key_hash(struct call_key key, uint64_t more, unsigned bits)
{
    return (key.words[0] + key.words[1] * 31 + key.words[2] * 1021 + more * 8191) *
               HASH_GOLDEN_RATIO >>
           (64 - bits);
}

static inline bool call_key_equals(struct call_key left, struct call_key right)
{
    return left.words[0] == right.words[0] && left.words[1] == right.words[1] &&
           left.words[2] == right.words[2];
}

/* Where the path of this call from the top one is remembered. If it is not, `path.values` is NULL,
 * and the caller sets `path` to what shadow_find_path() gives. */
static inline struct call_edge *shadow_edge(struct shadow *shadow, struct call_key key,
                                            spool_ref labels)
{
    spool_ref caller = shadow->top->path.node;
    struct call_edge *edge =
        &shadow->edges[call_key_hash(key, caller + (uint64_t)labels * 7, SHADOW_EDGE_BITS)];
    if (UNLIKELY(edge->caller != caller || edge->labels != labels ||
                 !call_key_equals(edge->key, key)))
        *edge = (struct call_edge){ .key = key, .caller = caller, .labels = labels };
    return edge;
}

/* The path of a call of `word` from the top call. `values` is NULL when the spool is full. */
struct call_path shadow_find_path(struct thread *thread, struct shadow *shadow, frame_word word,
                                  spool_ref labels);

/* For shadow_push(). */
bool shadow_prepare_push(struct thread *thread, struct shadow *shadow, struct call_path *path);

/* `count` is 1, or 0 for a call that began before the hooks saw it. */
static inline void shadow_push(struct thread *thread, struct shadow *shadow, struct call call,
                               int count)
{
    if (UNLIKELY(!call.path.values || shadow->top + 1 == shadow->end) &&
        !shadow_prepare_push(thread, shadow, &call.path))
        return;
    *++shadow->top = call;
    tally_add_unshared(&call.path.values[CALL_COUNT], count & shadow->is_measuring);
}

static inline bool shadow_is_empty(const struct shadow *shadow)
{
    return shadow->top == shadow->calls;
}

/* Empties the stack, and forgets every path. */
void shadow_reset(struct shadow *shadow);

#endif
