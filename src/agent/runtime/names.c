#include "agent/runtime/names.h"

#include "agent/runtime/memory.h"
#include "common/base/hash.h"

enum { ROOT_BITS = 10 };

/* Digital search trees on the hash: they grow without moving anything. */
static _Atomic(struct name *) roots[1 << ROOT_BITS];
static _Atomic uint32_t name_count;

static struct name *create(const void *bytes, size_t size, uint64_t hash)
{
    struct name *name = memory_take(sizeof *name + size + 1);
    if (name) {
        name->hash = hash;
        name->number = ++name_count;
        name->size = size;
        memcpy(name->bytes, bytes, size);
    }
    return name;
}

struct name *names_intern(const void *bytes, size_t size)
{
    size = LESSER(size, NAME_MAX_BYTES);
    uint64_t hash = hash_bytes(bytes, size);
    _Atomic(struct name *) *link = &roots[hash % COUNT_OF(roots)];
    struct name *fresh = NULL;
    for (uint64_t way = hash >> ROOT_BITS;; way >>= 1) {
        struct name *name = atomic_load_explicit(link, memory_order_acquire);
        if (!name) {
            fresh = fresh ? fresh : create(bytes, size, hash);
            if (!fresh || atomic_compare_exchange_strong(link, &name, fresh))
                return fresh;
        }
        if (name->hash == hash && name->size == size && memcmp(name->bytes, bytes, size) == 0)
            return name;
        link = &name->children[way & 1];
    }
}

void names_write(struct thread *thread, struct name *name)
{
    struct name_record record = { .number = name->number };
    if (writer_add(&thread->writer, RECORD_NAME, &record, sizeof record, name->bytes, name->size))
        atomic_store_explicit(&name->written_epoch, thread->epoch, memory_order_relaxed);
}
