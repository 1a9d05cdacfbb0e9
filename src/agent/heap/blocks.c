/* Memory is cut into small stretches, and each has a list of buckets for the blocks that begin in
 * it. Nothing is ever moved, neighbouring blocks share cache lines, and threads with arenas of
 * their own share none. */
#include "agent/heap/blocks.h"

#include "common/base/system_call.h"

enum {
    ADDRESS_BITS = 48,
    GRAIN_SHIFT = 3,
    EXACT_STRETCH_SHIFT = 9,
    SAMPLED_STRETCH_SHIFT = 12,
    /* A directory has the first bucket of so many stretches. */
    DIRECTORY_SHIFT = 20,
    DIRECTORY_COUNT = 1 << (ADDRESS_BITS - EXACT_STRETCH_SHIFT - DIRECTORY_SHIFT),
    BUCKET_SLOTS = 7,
    BUCKET_NUMBER_BITS = 64 - (ADDRESS_BITS - EXACT_STRETCH_SHIFT),
    SLAB_SHIFT = 14,
    SLAB_COUNT = 1 << (BUCKET_NUMBER_BITS - SLAB_SHIFT),
    /* Buckets come a page at a time for each zone, or the processor's prefetching would pull those
     * of one thread's arena away from it. */
    PAGE_BUCKETS = 64,
    ZONE_SHIFT = 22,
    ZONE_COUNT = 251,
    FILTER_ENTRIES = 1 << 20,
};

/* A slot, from its low end: the key, which is a kind and a place in the stretch; the size; the
 * halvings; the tally. A size that does not fit is in a second slot, of the kind KIND_SIZE. */
enum {
    KIND_BITS = 2,
    KIND_SIZE = 3,
    KEY_BITS = KIND_BITS + SAMPLED_STRETCH_SHIFT - GRAIN_SHIFT,
    SIZE_BITS = 20,
    LARGE_SIZE = (1 << SIZE_BITS) - 1,
    HALVINGS_SHIFT = KEY_BITS + SIZE_BITS,
    HALVINGS_BITS = 4,
    TALLY_SHIFT = HALVINGS_SHIFT + HALVINGS_BITS,
    TALLY_ALIGNMENT = 64 / SPOOL_UNIT_BYTES,
};

struct bucket {
    /* The stretch's number, and below it that of the next bucket, or 0. */
    _Alignas(64) _Atomic uint64_t link;
    _Atomic uint64_t slots[BUCKET_SLOTS];
};

#define DIRECTORY_BYTES (sizeof(uint32_t) << DIRECTORY_SHIFT)
#define SLAB_BYTES (sizeof(struct bucket) << SLAB_SHIFT)

/* Mapped, not static: a collector would scan the agent's data. */
static struct table {
    _Atomic uint32_t last_page; /* the number of its first bucket */
    _Atomic uint32_t directory_count;
    _Atomic uint32_t next_in_zone[ZONE_COUNT];
    _Atomic(void *) slabs[SLAB_COUNT];
    _Atomic(void *) directories[DIRECTORY_COUNT];
    uint32_t used_directories[DIRECTORY_COUNT];
} * table;
static unsigned stretch_shift;

static _Atomic uint16_t no_blocks[1];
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
    if (counts == no_blocks && !(counts = system_map_zeroes(FILTER_ENTRIES * sizeof *no_blocks)))
        return false;
    blocks_filter.counts = counts;
    table = system_map_zeroes(sizeof *table);
    if (!table)
        return false;
    stretch_shift = is_exact ? EXACT_STRETCH_SHIFT : SAMPLED_STRETCH_SHIFT;
    blocks_filter.counts[0] = is_exact;
    blocks_filter.mask = is_exact ? 0 : FILTER_ENTRIES - 1;
    return true;
}

void blocks_close(void)
{
    if (!table)
        return;
    blocks_filter.mask = 0;
    blocks_filter.counts[0] = 0;
    SYSTEM_CALL(SYS_madvise, blocks_filter.counts, FILTER_ENTRIES * sizeof *no_blocks,
                MADV_DONTNEED);
    for (size_t i = 0; i < SLAB_COUNT; i++) {
        if (table->slabs[i])
            system_unmap(table->slabs[i], SLAB_BYTES);
    }
    for (size_t i = 0; i < table->directory_count; i++) {
        void *directory = atomic_exchange(&table->directories[table->used_directories[i]], NULL);
        if (directory)
            system_unmap(directory, DIRECTORY_BYTES);
    }
    system_unmap(table, sizeof *table);
    table = NULL;
}

/* Returns whether it was this call that mapped it. */
static bool map_once(_Atomic(void *) *place, size_t size)
{
    void *none = NULL;
    void *fresh = *place ? NULL : system_map_zeroes(size);
    if (!fresh || atomic_compare_exchange_strong(place, &none, fresh))
        return fresh != NULL;
    system_unmap(fresh, size);
    return false;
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

static inline uint64_t stretch_of(uintptr_t address)
{
    return low_bits(address, ADDRESS_BITS) >> stretch_shift;
}

static inline uint32_t key_of(uintptr_t address, unsigned kind)
{
    return low_bits(address, stretch_shift) >> GRAIN_SHIFT << KIND_BITS | kind;
}

/* NULL when the stretch has no directory yet. */
static inline _Atomic uint32_t *head_of(uint64_t stretch)
{
    _Atomic uint32_t *directory =
        atomic_load_explicit(&table->directories[stretch >> DIRECTORY_SHIFT], memory_order_acquire);
    return directory ? directory + low_bits(stretch, DIRECTORY_SHIFT) : NULL;
}

static inline uint32_t first_bucket(uintptr_t address)
{
    _Atomic uint32_t *head = head_of(stretch_of(address));
    return head ? atomic_load_explicit(head, memory_order_acquire) : 0;
}

/* A bit for each slot with that key; 0 is the key of an empty one. No branch is there to foresee.
 */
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
    uint64_t stretch = stretch_of(address);
    if (map_once(&table->directories[stretch >> DIRECTORY_SHIFT], DIRECTORY_BYTES))
        table->used_directories[table->directory_count++] = stretch >> DIRECTORY_SHIFT;
    _Atomic uint32_t *head = head_of(stretch);
    if (!head || table->last_page >> SLAB_SHIFT >= SLAB_COUNT - 1)
        return false;
    uint32_t number = claim_bucket(address);
    map_once(&table->slabs[number >> SLAB_SHIFT], SLAB_BYTES);
    if (!table->slabs[number >> SLAB_SHIFT])
        return false;
    struct bucket *bucket = bucket_at(number);
    uint32_t next = *head;
    atomic_store_explicit(&bucket->slots[0], slot, memory_order_relaxed);
    do
        atomic_store_explicit(&bucket->link, stretch << BUCKET_NUMBER_BITS | next,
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

static inline void count_in_filter(uintptr_t address, int change)
{
    uintptr_t mask = atomic_load_explicit(&blocks_filter.mask, memory_order_relaxed);
    if (mask)
        blocks_filter.counts[address >> BLOCKS_FILTER_SHIFT & mask] += change;
}

void blocks_foresee(uintptr_t address)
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
        uintptr_t start = bucket ? bucket->link >> BUCKET_NUMBER_BITS << stretch_shift : 0;
        for (int i = 0; start && i < BUCKET_SLOTS; i++) {
            uint64_t key = low_bits(bucket->slots[i], KEY_BITS);
            if (low_bits(key, KIND_BITS) == kind)
                visit(start + (key >> KIND_BITS << GRAIN_SHIFT), context);
        }
    }
}
