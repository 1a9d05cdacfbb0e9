#include "agent/jit/kept_loads.h"

#include "common/base/hash.h"
#include "common/base/system_call.h"

enum { FIRST_BUCKETS = 512, SLAB_BYTES = 256 * 1024, STEP_BYTES = 16, FINE_CLASSES = 32 };

struct kept {
    struct kept *next;
    size_t size;
    struct jit_load_record record;
};

static struct kept **buckets;
static size_t bucket_count;
static size_t kept_count;
/* To a later session only the order matters, and to count is cheaper than to read a clock. */
static int64_t last_time_ns = INT64_MIN;

/* By size: in steps up to 512 bytes, and from there in powers of two. */
static struct kept *free_lists[FINE_CLASSES + 64];
static char *slab;
static size_t slab_left;

static struct kept **free_list_for(size_t record_size, size_t *bytes)
{
    *bytes = align_up(offsetof(struct kept, record) + record_size, STEP_BYTES);
    if (*bytes <= FINE_CLASSES * STEP_BYTES)
        return &free_lists[*bytes / STEP_BYTES];
    int bits = 64 - __builtin_clzl(*bytes - 1);
    *bytes = (size_t)1 << bits;
    return &free_lists[FINE_CLASSES + bits];
}

static struct kept *allocate(size_t record_size)
{
    size_t bytes;
    struct kept **spare = free_list_for(record_size, &bytes);
    struct kept *kept = *spare;
    if (kept) {
        *spare = kept->next;
        return kept;
    }
    if (bytes > SLAB_BYTES / 4)
        return system_map_zeroes(bytes);
    if (bytes > slab_left) {
        slab = system_map_zeroes(SLAB_BYTES);
        slab_left = slab ? SLAB_BYTES : 0;
    }
    if (!slab)
        return NULL;
    slab_left -= bytes;
    slab += bytes;
    return (struct kept *)(slab - bytes);
}

/* Neighbouring code gets neighbouring buckets, which avoids most cache misses. */
static struct kept **bucket_of(uint64_t key)
{
    uint64_t spread = jit_key_is_address(key) ? hash_word(key >> 12) + key % 4096 / 8 : key;
    return &buckets[spread & (bucket_count - 1)];
}

static void insert(struct kept *kept)
{
    struct kept **bucket = bucket_of(kept->record.key);
    kept->next = *bucket;
    *bucket = kept;
}

static void grow(void)
{
    struct kept **old = buckets;
    size_t old_count = bucket_count;
    size_t count = old ? old_count * 4 : FIRST_BUCKETS;
    struct kept **larger = system_map_zeroes(count * sizeof *larger);
    if (!larger)
        return;
    buckets = larger;
    bucket_count = count;
    if (!old)
        return;
    for (size_t i = 0; i < old_count; i++) {
        for (struct kept *kept = old[i], *next; kept; kept = next) {
            next = kept->next;
            insert(kept);
        }
    }
    system_unmap(old, old_count * sizeof *old);
}

struct jit_load_record *kept_loads_add(uint64_t key, size_t size)
{
    if (kept_count >= bucket_count / 2)
        grow();
    struct kept *kept = buckets ? allocate(size) : NULL;
    if (!kept)
        return NULL;
    kept->size = size;
    kept->record.key = key;
    kept->record.time_ns = ++last_time_ns;
    insert(kept);
    kept_count++;
    return &kept->record;
}

static struct kept *take(uint64_t key)
{
    for (struct kept **link = buckets ? bucket_of(key) : NULL; link && *link;
         link = &(*link)->next) {
        struct kept *kept = *link;
        if (kept->record.key == key) {
            *link = kept->next;
            return kept;
        }
    }
    return NULL;
}

void kept_loads_remove(uint64_t key)
{
    /* Only a numbered key can have several ranges. */
    for (struct kept *kept = take(key); kept; kept = jit_key_is_address(key) ? NULL : take(key)) {
        kept_count--;
        size_t bytes;
        struct kept **spare = free_list_for(kept->size, &bytes);
        kept->next = *spare;
        *spare = kept;
    }
}

void kept_loads_move(uint64_t key, uint64_t address)
{
    struct kept *kept = take(key);
    if (!kept)
        return;
    kept_loads_remove(address);
    kept->record.key = kept->record.address = address;
    kept->record.time_ns = ++last_time_ns;
    insert(kept);
}

void kept_loads_visit(void (*visit)(const struct jit_load_record *record, size_t size))
{
    for (size_t i = 0; i < bucket_count; i++) {
        for (const struct kept *kept = buckets[i]; kept; kept = kept->next)
            visit(&kept->record, kept->size);
    }
}
