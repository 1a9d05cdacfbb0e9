/* The recorded blocks that are live, by address. It holds no address whole, so it keeps no block
 * from a conservative collector. Lock-free and async-signal-safe, given that only a block's holder
 * adds or takes it. */
#ifndef AGENT_HEAP_BLOCKS_H
#define AGENT_HEAP_BLOCKS_H

#include "common/spool/format.h"

enum block_kind { BLOCK_MALLOC = 1, BLOCK_COLLECTED };

struct block {
    uint64_t size;
    spool_ref tally;
    uint8_t halvings; /* for sampling_weigh() */
};

enum { BLOCKS_FILTER_SHIFT = 8 };

/* How many blocks there are at the addresses that share each entry. */
extern struct blocks_filter {
    _Atomic(_Atomic uint8_t *) counts;
    _Atomic uintptr_t mask;
} blocks_filter __attribute__((visibility("hidden")));

/* False for most blocks that are not there, and without a session. For any thread at any time. */
static inline bool blocks_may_hold(const void *address)
{
    uintptr_t mask = atomic_load_explicit(&blocks_filter.mask, memory_order_acquire);
    _Atomic uint8_t *counts = atomic_load_explicit(&blocks_filter.counts, memory_order_relaxed);
    return atomic_load_explicit(&counts[(uintptr_t)address >> BLOCKS_FILTER_SHIFT & mask],
                                memory_order_relaxed);
}

/* For when no other thread uses the table. blocks_close() empties it. */
bool blocks_open(bool is_exact);
void blocks_close(void);

/* Fetches what blocks_add() will need into the cache. */
void blocks_prefetch(uintptr_t address);

enum blocks_result { BLOCKS_ADDED, BLOCKS_OCCUPIED, BLOCKS_NO_MEMORY };

enum blocks_result blocks_add(uintptr_t address, enum block_kind kind, const struct block *block);
bool blocks_take(uintptr_t address, enum block_kind kind, struct block *block);

void blocks_visit(enum block_kind kind, void (*visit)(uintptr_t address, void *context),
                  void *context);

/* Gives each block the tally that `map` returns for its own. While no other thread uses the table.
 */
void blocks_retally(spool_ref (*map)(spool_ref tally, void *context), void *context);

#endif
