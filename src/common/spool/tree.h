/* A spool's tree of stacks and labels, and the tallies that hang from it. Async-signal-safe and
 * lock-free. Whatever needs space gives 0 or NULL when there is none. */
#ifndef COMMON_SPOOL_TREE_H
#define COMMON_SPOOL_TREE_H

#include "common/spool/spool.h"

enum { STACK_MAX_FRAMES = 4096 };

/* The node for `frame` called from `parent`, which is 0 for a root. */
spool_ref tree_child(struct spool_header *spool, spool_ref parent, frame_word frame);

/* One writer's last stack. Successive stacks share most of their frames, which then cost one
 * comparison each. Set `count` to 0 for a new spool. */
struct stack_memo {
    size_t count;
    struct stack_memo_step {
        frame_word frame;
        spool_ref node;
    } steps[STACK_MAX_FRAMES];
};

/* `frames` is the root, and each next frame lies `stride_bytes` on, which may be backwards. In
 * the last quarter of a spool only a stack's ends are kept, and the less room, the less of them. */
spool_ref tree_stack(struct spool_header *spool, struct stack_memo *memo, const frame_word *frames,
                     ptrdiff_t stride_bytes, size_t count);

/* The set `labels` with one more pair, given by the numbers of its names. */
spool_ref tree_label(struct spool_header *spool, spool_ref labels, uint32_t key, uint32_t value);

struct tally_key {
    enum meter meter;
    uint32_t thread;
    spool_ref stack;
    spool_ref labels;
};

/* A meter always asks for the same number of values. A tally has cache lines of its own. */
spool_ref tree_tally_ref(struct spool_header *spool, struct tally_key key, uint32_t value_count);

static inline struct spool_tally *tree_tally(struct spool_header *spool, struct tally_key key,
                                             uint32_t value_count)
{
    spool_ref ref = tree_tally_ref(spool, key, value_count);
    return ref ? spool_at(spool, ref) : NULL;
}

/* For a value that only one thread ever writes. */
static inline void tally_add_unshared(_Atomic int64_t *value, int64_t amount)
{
    atomic_store_explicit(value, atomic_load_explicit(value, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

#endif
