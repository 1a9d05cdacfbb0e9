/* Heap mode, as its hooks and the rest of the agent see it. Unless it says otherwise, a function
 * is async-signal-safe, needs little stack, leaves errno alone, and is for outside the agent. */
#ifndef AGENT_HEAP_HEAP_H
#define AGENT_HEAP_HEAP_H

#include "agent/heap/blocks.h"
#include "agent/heap/mappings.h"
#include "agent/heap/sampling.h"

enum heap_mode { HEAP_OFF, HEAP_SAMPLED, HEAP_EXACT };

extern _Atomic(enum heap_mode) heap_mode __attribute__((visibility("hidden")));

static inline bool heap_is_on(void)
{
    return atomic_load_explicit(&heap_mode, memory_order_relaxed) != HEAP_OFF;
}

/* Asked once before each allocation. If false, heap_add_block() is to follow. */
static inline bool heap_skips(size_t size)
{
    enum heap_mode mode = atomic_load_explicit(&heap_mode, memory_order_relaxed);
    return LIKELY(mode == HEAP_SAMPLED) ? sampling_skips(size) : mode == HEAP_OFF;
}

/* Returns `address`, which is NULL after a failed allocation. `caller` has called the allocator. */
void *heap_add_block(void *address, size_t size, enum block_kind kind, uintptr_t caller);

/* The same two for a block from an interpreter's own pools, which is labelled with `allocator`.
 * These are so many that they are sampled in exact mode too. They are removed as BLOCK_MALLOC. */
static inline bool heap_skips_pooled(size_t size)
{
    return sampling_skips(size) || !heap_is_on();
}

void *heap_add_pooled_block(void *address, size_t size, const char *allocator);

/* Before the allocator gets the block back, since another thread may then be given its address. Of
 * use only where blocks_may_hold() says so. Returns whether it was known. */
bool heap_remove_block(void *address, enum block_kind kind);

struct heap_resize {
    uintptr_t address;
    enum block_kind kind;
    uint32_t epoch; /* 0: the block was not known */
    uint32_t spool_number;
    struct block block;
};

/* The same, around a call that may fail and keep the block. It counts as live until the end. */
struct heap_resize heap_begin_resize(void *address, enum block_kind kind);
void heap_end_resize(const struct heap_resize *resize, bool is_freed);

/* Removes each block of BLOCK_COLLECTED that `is_alive` denies. */
void heap_sweep(bool (*is_alive)(void *address));

/* For mappings, after the system call. A new one replaces any that were at its place. */
void heap_add_mapping(void *address, size_t size, enum mapping_use use);
/* Only what was added before `sequence`, which heap_before_unmap() gave ahead of the call, is
 * removed. Returns how that was counted, or MAPPING_NONE. */
uint64_t heap_before_unmap(void *address, size_t size);
enum mapping_use heap_remove_mappings(void *address, size_t size, uint64_t sequence);
void heap_protect(void *address, size_t size, bool is_writable);
/* The program says that this is a stack. */
void heap_exclude_stack(void *address, size_t size);

/* Some allocator's entry points could not be hooked. For any thread at any time. */
void heap_note_missing_hooks(void);

/* Whether the program's calls of malloc come to this library. Not for handlers. */
bool heap_sees_malloc(void);

#endif
