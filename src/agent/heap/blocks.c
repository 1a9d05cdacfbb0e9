/* Memory is cut into small ranges, and each has a list of buckets for the blocks that begin in
 * it. Nothing is ever moved, neighbouring blocks share cache lines, and threads with arenas of
 * their own share none. */
#include "agent/heap/blocks.h"

#include <string.h>

#include "common/base/system_call.h"

enum {
    ADDRESS_BITS = 48,
    GRAIN_SHIFT = 3,
    EXACT_RANGE_SHIFT = 9,
    SAMPLED_RANGE_SHIFT = 12,
    /* A range's first bucket is found through three levels of tables, which are mapped on demand.
     */
    LEAF_BITS = 14,
    MIDDLE_BITS = 13,
    TOP_BITS = ADDRESS_BITS - EXACT_RANGE_SHIFT - MIDDLE_BITS - LEAF_BITS,
    BUCKET_SLOTS = 7,
    BUCKET_NUMBER_BITS = 64 - (ADDRESS_BITS - EXACT_RANGE_SHIFT),
    SLAB_SHIFT = 12,
    SLAB_COUNT = 1 << (BUCKET_NUMBER_BITS - SLAB_SHIFT),
    /* Buckets come a page at a time for each zone, or the processor's prefetching would pull those
     * of one thread's arena away from it. */
    PAGE_BUCKETS = 64,
    ZONE_SHIFT = 22,
    ZONE_COUNT = 251,
    FILTER_ENTRIES = 1 << 20,
};

/* A slot, from its low end: the key, which is a kind and a place in the range; the size; the
 * halvings; the tally. A size that does not fit is in a second slot, of the kind KIND_SIZE. */
enum {
    KIND_BITS = 2,
    KIND_SIZE = 3,
    KEY_BITS = KIND_BITS + SAMPLED_RANGE_SHIFT - GRAIN_SHIFT,
    SIZE_BITS = 20,
    LARGE_SIZE = (1 << SIZE_BITS) - 1,
    HALVINGS_SHIFT = KEY_BITS + SIZE_BITS,
    HALVINGS_BITS = 4,
    TALLY_SHIFT = HALVINGS_SHIFT + HALVINGS_BITS,
    TALLY_ALIGNMENT = 64 / SPOOL_UNIT_BYTES,
};

struct bucket {
    /* The range's number, and below it that of the next bucket, or 0. */
    _Alignas(64) _Atomic uint64_t link;
    _Atomic uint64_t slots[BUCKET_SLOTS];
};

#define LEAF_BYTES (sizeof(uint32_t) << LEAF_BITS)
#define MIDDLE_BYTES (sizeof(void *) << MIDDLE_BITS)
#define SLAB_BYTES (sizeof(struct bucket) << SLAB_SHIFT)

/* Mapped, not static: a collector would scan the agent's data. */
static struct table {
    _Atomic uint32_t last_page; /* the number of its first bucket */
    _Atomic uint32_t next_in_zone[ZONE_COUNT];
    _Atomic(void *) slabs[SLAB_COUNT];
    _Atomic(void *) top[1 << TOP_BITS];
} * table;
static unsigned range_shift;

static _Atomic uint8_t no_blocks[1];
struct blocks_filter blocks_filter = { .counts = no_blocks };

static uint64_t low_bits(uint64_t word, unsigned count)
{
    return word & ((UINT64_C(1) << count) - 1);
}

/* Every free() reads the filter, so it is never unmapped. With a mask of 0, the first entry answers
 * for all addresses. */
bool blocks_open(bool is_exact)
{
    void *counts = blocks_filter.counts;
    if (!is_exact && counts == no_blocks && !(counts = system_map_zeroes(FILTER_ENTRIES)))
        return false;
    blocks_filter.counts = counts;
    table = system_map_zeroes(sizeof *table);
    if (!table)
        return false;
    range_shift = is_exact ? EXACT_RANGE_SHIFT : SAMPLED_RANGE_SHIFT;
    blocks_filter.counts[0] = is_exact;
    blocks_filter.mask = is_exact ? 0 : FILTER_ENTRIES - 1;
    return true;
}

static void unmap_all(_Atomic(void *) *places, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++) {
        if (places[i])
            system_unmap(places[i], size);
    }
}

void blocks_close(void)
{
    if (!table)
        return;
    blocks_filter.mask = 0;
    blocks_filter.counts[0] = 0;
    /* The kernel refuses to drop pages that the program has locked. */
    if (blocks_filter.counts != no_blocks &&
        SYSTEM_CALL(SYS_madvise, blocks_filter.counts, FILTER_ENTRIES, MADV_DONTNEED) != 0)
        memset(blocks_filter.counts, 0, FILTER_ENTRIES);
    unmap_all(table->slabs, LESSER((table->last_page >> SLAB_SHIFT) + 1, SLAB_COUNT), SLAB_BYTES);
    for (size_t i = 0; i < COUNT_OF(table->top); i++) {
        if (table->top[i])
            unmap_all(table->top[i], 1 << MIDDLE_BITS, LEAF_BYTES);
    }
    unmap_all(table->top, COUNT_OF(table->top), MIDDLE_BYTES);
    system_unmap(table, sizeof *table);
    table = NULL;
}

/* What is at `place`, mapped now if no thread has done so; NULL for want of memory. */
static void *map_once(_Atomic(void *) *place, size_t size)
{
    void *none = NULL;
    void *fresh = *place ? NULL : system_map_zeroes(size);
    if (fresh && !atomic_compare_exchange_strong(place, &none, fresh))
        system_unmap(fresh, size);
    return *place;
}

static inline struct bucket *bucket_at(uint32_t number)
{
    struct bucket *slab =
        atomic_load_explicit(&table->slabs[number >> SLAB_SHIFT], memory_order_relaxed);
    return slab + low_bits(number, SLAB_SHIFT);
}

static inline uint32_t next_bucket(const struct bucket *bucket)
{
    return low_bits(atomic_load_explicit(&bucket->link, memory_order_relaxed), BUCKET_NUMBER_BITS);
}

static inline uint64_t range_of(uintptr_t address)
{
    return low_bits(address, ADDRESS_BITS) >> range_shift;
}

static inline uint32_t key_of(uintptr_t address, unsigned kind)
{
    return low_bits(address, range_shift) >> GRAIN_SHIFT << KIND_BITS | kind;
}

static inline uint32_t first_bucket(uintptr_t address)
{
    uint64_t range = range_of(address);
    _Atomic(void *) *middle =
        atomic_load_explicit(&table->top[range >> LEAF_BITS >> MIDDLE_BITS], memory_order_acquire);
    if (UNLIKELY(!middle))
        return 0;
    _Atomic uint32_t *leaf = atomic_load_explicit(
        &middle[low_bits(range >> LEAF_BITS, MIDDLE_BITS)], memory_order_acquire);
    return leaf ? atomic_load_explicit(&leaf[low_bits(range, LEAF_BITS)], memory_order_acquire) : 0;
}

/* Where the number of the range's first bucket is kept; NULL for want of memory. */
static _Atomic uint32_t *make_head(uint64_t range)
{
    _Atomic(void *) *middle =
        map_once(&table->top[range >> LEAF_BITS >> MIDDLE_BITS], MIDDLE_BYTES);
    _Atomic uint32_t *leaf =
        middle ? map_once(&middle[low_bits(range >> LEAF_BITS, MIDDLE_BITS)], LEAF_BYTES) : NULL;
    return leaf ? &leaf[low_bits(range, LEAF_BITS)] : NULL;
}

/* A bit for each slot with that key, without branches. 0 is the key of an empty slot. */
static inline unsigned matches(const struct bucket *bucket, uint32_t key)
{
    unsigned found = 0;
#pragma GCC unroll 7
    for (int i = BUCKET_SLOTS - 1; i >= 0; i--) {
        uint64_t slot = atomic_load_explicit(&bucket->slots[i], memory_order_relaxed);
        found += found + (low_bits(slot, KEY_BITS) == key);
    }
    return found;
}

static inline _Atomic uint64_t *find(uint32_t number, uint32_t key)
{
    while (number) {
        struct bucket *bucket = bucket_at(number);
        unsigned found = matches(bucket, key);
        if (found)
            return &bucket->slots[__builtin_ctz(found)];
        number = next_bucket(bucket);
    }
    return NULL;
}

/* The first page is left out, so that no bucket has the number 0. */
static uint32_t claim_bucket(uintptr_t address)
{
    _Atomic uint32_t *next = &table->next_in_zone[(address >> ZONE_SHIFT) % ZONE_COUNT];
    for (uint32_t number = *next; number % PAGE_BUCKETS != 0;) {
        if (atomic_compare_exchange_weak(next, &number, number + 1))
            return number;
    }
    uint32_t first = atomic_fetch_add(&table->last_page, PAGE_BUCKETS) + PAGE_BUCKETS;
    *next = first + 1;
    return first;
}

__attribute__((noinline)) static bool put_in_new_bucket(uintptr_t address, uint64_t slot)
{
    uint64_t range = range_of(address);
    _Atomic uint32_t *head = make_head(range);
    if (!head || table->last_page >> SLAB_SHIFT >= SLAB_COUNT - 1)
        return false;
    uint32_t number = claim_bucket(address);
    if (!map_once(&table->slabs[number >> SLAB_SHIFT], SLAB_BYTES))
        return false;
    struct bucket *bucket = bucket_at(number);
    uint32_t next = *head;
    atomic_store_explicit(&bucket->slots[0], slot, memory_order_relaxed);
    do
        atomic_store_explicit(&bucket->link, range << BUCKET_NUMBER_BITS | next,
                              memory_order_relaxed);
    while (!atomic_compare_exchange_weak(head, &next, number));
    return true;
}

static inline bool put(uintptr_t address, uint32_t first, uint64_t slot)
{
    for (_Atomic uint64_t *place; (place = find(first, 0));) {
        uint64_t empty = 0;
        if (atomic_compare_exchange_strong(place, &empty, slot))
            return true;
    }
    return put_in_new_bucket(address, slot);
}

/* The slot, or 0. */
static inline uint64_t take(uintptr_t address, unsigned kind)
{
    _Atomic uint64_t *place = find(first_bucket(address), key_of(address, kind));
    if (!place)
        return 0;
    uint64_t slot = atomic_load_explicit(place, memory_order_relaxed);
    atomic_store_explicit(place, 0, memory_order_relaxed);
    return slot;
}

/* An entry that has reached its maximum stays there. */
static inline void count_in_filter(uintptr_t address, int change)
{
    uintptr_t mask = atomic_load_explicit(&blocks_filter.mask, memory_order_relaxed);
    if (!mask)
        return;
    _Atomic uint8_t *entry = &blocks_filter.counts[address >> BLOCKS_FILTER_SHIFT & mask];
    uint8_t count = *entry;
    while (count != UINT8_MAX && !atomic_compare_exchange_weak(entry, &count, count + change))
        continue;
}

void blocks_prefetch(uintptr_t address)
{
    uint32_t first = first_bucket(address);
    if (first)
        __builtin_prefetch(bucket_at(first), 1);
}

enum blocks_result blocks_add(uintptr_t address, enum block_kind kind, const struct block *block)
{
    uint32_t first = first_bucket(address);
    uint32_t key = key_of(address, kind);
    if (UNLIKELY(find(first, key)))
        return BLOCKS_OCCUPIED;
    bool is_large = block->size >= LARGE_SIZE;
    if (UNLIKELY(is_large) && !put(address, first, block->size << KEY_BITS | key | KIND_SIZE))
        return BLOCKS_NO_MEMORY;
    uint64_t slot = (uint64_t)(block->tally / TALLY_ALIGNMENT) << TALLY_SHIFT |
                    (uint64_t)block->halvings << HALVINGS_SHIFT |
                    LESSER(block->size, LARGE_SIZE) << KEY_BITS | key;
    if (UNLIKELY(!put(address, is_large ? first_bucket(address) : first, slot))) {
        take(address, KIND_SIZE);
        return BLOCKS_NO_MEMORY;
    }
    count_in_filter(address, 1);
    return BLOCKS_ADDED;
}

bool blocks_take(uintptr_t address, enum block_kind kind, struct block *block)
{
    uint64_t slot = take(address, kind);
    if (!slot)
        return false;
    *block = (struct block){ .size = low_bits(slot >> KEY_BITS, SIZE_BITS),
                             .tally = (slot >> TALLY_SHIFT) * TALLY_ALIGNMENT,
                             .halvings = low_bits(slot >> HALVINGS_SHIFT, HALVINGS_BITS) };
    if (UNLIKELY(block->size == LARGE_SIZE))
        block->size = take(address, KIND_SIZE) >> KEY_BITS;
    count_in_filter(address, -1);
    return true;
}

void blocks_visit(enum block_kind kind, void (*visit)(uintptr_t address, void *context),
                  void *context)
{
    for (uint32_t number = table->last_page + PAGE_BUCKETS - 1; number >= PAGE_BUCKETS; number--) {
        const struct bucket *bucket = table->slabs[number >> SLAB_SHIFT] ? bucket_at(number) : NULL;
        uintptr_t start = bucket ? bucket->link >> BUCKET_NUMBER_BITS << range_shift : 0;
        for (int i = 0; start && i < BUCKET_SLOTS; i++) {
            uint64_t key = low_bits(bucket->slots[i], KEY_BITS);
            if (low_bits(key, KIND_BITS) == kind)
                visit(start + (key >> KIND_BITS << GRAIN_SHIFT), context);
        }
    }
}

void blocks_retally(spool_ref (*map)(spool_ref tally, void *context), void *context)
{
    for (uint32_t number = table->last_page + PAGE_BUCKETS - 1; number >= PAGE_BUCKETS; number--) {
        struct bucket *bucket = table->slabs[number >> SLAB_SHIFT] ? bucket_at(number) : NULL;
        for (int i = 0; bucket && i < BUCKET_SLOTS; i++) {
            uint64_t slot = bucket->slots[i];
            if (!slot || low_bits(slot, KIND_BITS) == KIND_SIZE)
                continue;
            uint64_t tally = map((slot >> TALLY_SHIFT) * TALLY_ALIGNMENT, context);
            bucket->slots[i] = tally / TALLY_ALIGNMENT << TALLY_SHIFT | low_bits(slot, TALLY_SHIFT);
        }
    }
}
