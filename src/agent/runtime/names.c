#include "agent/runtime/names.h"

#include "agent/runtime/memory.h"
#include "common/base/hash.h"

enum { ROOT_BITS = 10 };

/* Digital search trees on the hash: they grow without moving anything. */
static _Atomic(struct name *) roots[1 << ROOT_BITS];
static _Atomic uint32_t name_count;

/* Together they leave room under MEMORY_CAP_BYTES for modules and tables. */
static const size_t pool_bytes[NAMES_EXISTING + 1] = {
    [NAMES_OF_CODE] = 128 << 20,
    [NAMES_OF_FILES] = 16 << 20,
    [NAMES_OF_LABELS] = 32 << 20,
};
static _Atomic size_t used_bytes[NAMES_EXISTING + 1];

uint32_t names_take_number(void)
{
    return ++name_count;
}

static struct name *create(enum name_pool pool, const void *bytes, size_t size, uint64_t hash)
{
    size_t needed = align_up(sizeof(struct name) + size + 1, MEMORY_ALIGNMENT);
    struct name *name = used_bytes[pool] < pool_bytes[pool] ? memory_take(needed) : NULL;
    if (name) {
        used_bytes[pool] += needed;
        name->hash = hash;
        name->number = names_take_number();
        name->size = size;
        memcpy(name->bytes, bytes, size);
    }
    return name;
}

struct name *names_intern_in(enum name_pool pool, const void *bytes, size_t size)
{
    size = LESSER(size, NAME_MAX_BYTES);
    uint64_t hash = hash_bytes(bytes, size);
    _Atomic(struct name *) *link = &roots[hash % COUNT_OF(roots)];
    struct name *fresh = NULL;
    for (uint64_t way = hash >> ROOT_BITS;; way >>= 1) {
        struct name *name = atomic_load_explicit(link, memory_order_acquire);
        if (!name) {
            fresh = fresh ? fresh : create(pool, bytes, size, hash);
            if (!fresh || atomic_compare_exchange_strong(link, &name, fresh))
                return fresh;
        }
        if (name->hash == hash && name->size == size && memcmp(name->bytes, bytes, size) == 0)
            return name;
        link = &name->children[way & 1];
    }
}

struct name *names_intern(const void *bytes, size_t size)
{
    struct name *name = names_intern_in(NAMES_OF_CODE, bytes, size);
    const struct thread *thread = name ? NULL : current_thread;
    if (thread && thread->is_busy && thread->epoch == session->epoch)
        spool_count(thread->writer.spool, COUNTER_LOST_NAMES, 1);
    return name;
}

void names_write(struct thread *thread, struct name *name)
{
    struct name_record record = { .number = name->number };
    if (writer_add(&thread->writer, RECORD_NAME, &record, sizeof record, name->bytes, name->size))
        atomic_store_explicit(&name->written_epoch, thread->epoch, memory_order_relaxed);
}
