#include "common/spool/tree.h"

#include "common/base/clock.h"
#include "common/base/hash.h"

enum { CACHE_LINE_BYTES = 64, LONGEST_END_FRAMES = 32 };

/* Where a look-up among siblings stands. The bits of a frame's hash choose its way down, which
 * keeps the search tree balanced without ever moving a node. */
struct search {
    _Atomic spool_ref *link;
    uint64_t way;
    frame_word frame;
};

static inline struct search search_begin(struct spool_header *spool, spool_ref parent,
                                         frame_word frame)
{
    struct spool_node *node = spool_at(spool, parent);
    return (struct search){ .link = parent ? &node->children : &spool->roots,
                            .way = frame * HASH_GOLDEN_RATIO,
                            .frame = frame };
}

/* The node, or 0 with the search at the empty link where it belongs. */
static inline spool_ref search_on(struct spool_header *spool, struct search *search)
{
    for (spool_ref ref; (ref = atomic_load_explicit(search->link, memory_order_acquire));) {
        struct spool_node *node = spool_at(spool, ref);
        if (node->frame == search->frame)
            return ref;
        search->link = &node->siblings[search->way >> 63];
        search->way <<= 1;
    }
    return 0;
}

/* Returns `fresh`, or the equal node that another thread linked first. */
static spool_ref insert(struct spool_header *spool, struct search *search, spool_ref parent,
                        spool_ref fresh)
{
    struct spool_node *node = spool_at(spool, fresh);
    node->frame = search->frame;
    node->parent = parent;
    for (;;) {
        spool_ref seen = 0;
        if (atomic_compare_exchange_strong(search->link, &seen, fresh))
            return fresh;
        seen = search_on(spool, search);
        if (seen)
            return seen;
    }
}

spool_ref tree_child(struct spool_header *spool, spool_ref parent, frame_word frame)
{
    struct search search = search_begin(spool, parent, frame);
    spool_ref found = search_on(spool, &search);
    if (LIKELY(found))
        return found;
    spool_ref fresh = spool_allocate(spool, sizeof(struct spool_node), SPOOL_UNIT_BYTES);
    return fresh ? insert(spool, &search, parent, fresh) : 0;
}

/* The frames to keep at each end of a stack: half as many whenever the room has halved. */
static size_t end_frames_for(const struct spool_header *spool)
{
    uint64_t capacity = atomic_load_explicit(&spool->capacity, memory_order_relaxed);
    uint64_t left = capacity - atomic_load_explicit(&spool->used, memory_order_relaxed);
    if (LIKELY(left >= capacity / 4))
        return STACK_MAX_FRAMES;
    size_t frames = LONGEST_END_FRAMES;
    for (uint64_t room = capacity / 8; frames > 1 && left < room; room /= 2)
        frames /= 2;
    return frames;
}

static spool_ref store_ends(struct spool_header *spool, const char *root, ptrdiff_t stride_bytes,
                            size_t count, size_t end_frames)
{
    spool_count(spool, COUNTER_SHORTENED_STACKS, 1);
    spool_ref node = 0;
    for (size_t depth = 0; depth < count; depth++) {
        frame_word frame = *(const frame_word *)(root + (ptrdiff_t)depth * stride_bytes);
        if (depth == end_frames) {
            frame = frame_pseudo(PSEUDO_OMITTED);
            depth = count - end_frames - 1;
        }
        node = tree_child(spool, node, frame);
        if (!node)
            break;
    }
    return node;
}

/* Below a frame that is new, all are. They are added in one piece, with one atomic store. False
 * when there is no room, or another thread has taken the link. */
static bool insert_chain(struct spool_header *spool, const struct search *search, spool_ref parent,
                         const char *next, ptrdiff_t stride_bytes, size_t count,
                         struct stack_memo_step *steps)
{
    enum { NODE_REFS = sizeof(struct spool_node) / SPOOL_UNIT_BYTES };
    spool_ref first = spool_allocate(spool, count * sizeof(struct spool_node), SPOOL_UNIT_BYTES);
    if (!first)
        return false;
    struct spool_node *nodes = spool_at(spool, first);
    for (size_t i = 0; i < count; i++, next += stride_bytes) {
        spool_ref ref = first + (spool_ref)i * NODE_REFS;
        steps[i] = (struct stack_memo_step){ *(const frame_word *)next, ref };
        nodes[i].frame = steps[i].frame;
        nodes[i].parent = i > 0 ? ref - NODE_REFS : parent;
        atomic_init(&nodes[i].children, i + 1 < count ? ref + NODE_REFS : 0);
    }
    spool_ref seen = 0;
    return atomic_compare_exchange_strong(search->link, &seen, first);
}

/* Most deep stacks end in new nodes, and the store that links those waits until all are written. */
__attribute__((always_inline)) static inline void prefetch_free_space(struct spool_header *spool)
{
    enum { USUAL_CHAIN_BYTES = 384 };
    uint64_t used = atomic_load_explicit(&spool->used, memory_order_relaxed);
    const char *space = spool_at(spool, (spool_ref)(used / SPOOL_UNIT_BYTES));
    for (size_t offset = 0; offset < USUAL_CHAIN_BYTES; offset += CACHE_LINE_BYTES)
        __builtin_prefetch(space + offset, 1);
}

spool_ref tree_stack(struct spool_header *spool, struct stack_memo *memo, const frame_word *frames,
                     ptrdiff_t stride_bytes, size_t count)
{
    const char *next = (const char *)frames;
    size_t end_frames = end_frames_for(spool);
    if (UNLIKELY(count > 2 * end_frames + 1))
        return store_ends(spool, next, stride_bytes, count, end_frames);

    prefetch_free_space(spool);
    size_t depth = 0;
    for (size_t shared = LESSER(count, memo->count); depth < shared;
         depth++, next += stride_bytes) {
        if (memo->steps[depth].frame != *(const frame_word *)next)
            break;
    }
    spool_ref node = depth ? memo->steps[depth - 1].node : 0;
    for (; depth < count; depth++, next += stride_bytes) {
        frame_word frame = *(const frame_word *)next;
        struct search search = search_begin(spool, node, frame);
        spool_ref found = search_on(spool, &search);
        if (!found && insert_chain(spool, &search, node, next, stride_bytes, count - depth,
                                   &memo->steps[depth])) {
            memo->count = count;
            return memo->steps[count - 1].node;
        }
        node = found ? found : tree_child(spool, node, frame);
        if (!node)
            break;
        /* Its chain goes on right after it. */
        __builtin_prefetch((const char *)spool_at(spool, node) + (ptrdiff_t)2 * CACHE_LINE_BYTES);
        memo->steps[depth] = (struct stack_memo_step){ frame, node };
    }
    memo->count = depth;
    return node;
}

spool_ref tree_label(struct spool_header *spool, spool_ref labels, uint32_t key, uint32_t value)
{
    return tree_child(spool, labels,
                      frame_make(FRAME_LABEL, (uint64_t)key << LABEL_KEY_SHIFT | value));
}

spool_ref tree_tally_ref(struct spool_header *spool, struct tally_key key, uint32_t value_count)
{
    uint64_t packed = (uint64_t)key.meter << TALLY_METER_SHIFT |
                      (uint64_t)key.thread << TALLY_THREAD_SHIFT | key.labels;
    struct search search = search_begin(spool, key.stack, frame_make(FRAME_TALLY, packed));
    spool_ref found = search_on(spool, &search);
    if (LIKELY(found))
        return found;

    spool_ref fresh = spool_allocate(
        spool, sizeof(struct spool_tally) + value_count * sizeof(int64_t), CACHE_LINE_BYTES);
    if (!fresh)
        return 0;
    struct spool_tally *tally = spool_at(spool, fresh);
    tally->value_count = value_count;
    tally->created_ns = clock_now_ns();
    /* Listed before others can find it, so that nothing is ever added to a tally that is not. */
    tally->node.frame = search.frame;
    tally->node.parent = key.stack;
    spool_publish(&spool->last_tally, fresh, &tally->previous);
    return insert(spool, &search, key.stack, fresh);
}
