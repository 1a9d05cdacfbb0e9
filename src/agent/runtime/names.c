#include "agent/runtime/names.h"

#include "agent/runtime/memory.h"
#include "common/base/hash.h"

enum {
    ROOT_BITS = 10,
    /* With fewer bytes of frames' names than this, nothing is recycled. */
    FEWEST_RECYCLED_BYTES = 64 * 1024,
    SIZE_CLASSES = (sizeof(struct name) + NAME_MAX_BYTES) / MEMORY_ALIGNMENT + 2,
};

/* Digital search trees on the hash: they grow without moving anything. */
typedef _Atomic(struct name *) name_table[1 << ROOT_BITS];
static name_table lasting_names;
static name_table frame_names;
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

/* By size, linked by their first children. They are added to only while nobody takes any. */
static _Atomic(struct name *) free_names[SIZE_CLASSES];
static _Atomic size_t frame_bytes;
static size_t most_frame_bytes; /* 0 until the next replacement has seen how many are in use */

static size_t bytes_for(size_t size)
{
    return align_up(sizeof(struct name) + size + 1, MEMORY_ALIGNMENT);
}

static struct name *take_memory(size_t bytes)
{
    _Atomic(struct name *) *list = &free_names[bytes / MEMORY_ALIGNMENT];
    struct name *name = *list;
    while (name && !atomic_compare_exchange_weak(list, &name, name->children[0]))
        continue;
    return name ? memset(name, 0, bytes) : memory_take(bytes);
}

static struct name *create(const name_table roots, enum name_pool pool, const void *bytes,
                           size_t size, uint64_t hash)
{
    size_t needed = bytes_for(size);
    bool is_frame = roots == frame_names;
    struct name *name = used_bytes[pool] >= pool_bytes[pool] ? NULL
                        : is_frame                           ? take_memory(needed)
                                                             : memory_take(needed);
    if (name) {
        frame_bytes += is_frame ? needed : 0;
        used_bytes[pool] += needed;
        name->hash = hash;
        name->number = names_take_number();
        name->size = size;
        memcpy(name->bytes, bytes, size);
    }
    return name;
}

static struct name *intern(name_table roots, enum name_pool pool, const void *bytes, size_t size)
{
    size = LESSER(size, NAME_MAX_BYTES);
    uint64_t hash = hash_bytes(bytes, size);
    _Atomic(struct name *) *link = &roots[hash % (1 << ROOT_BITS)];
    struct name *fresh = NULL;
    for (uint64_t way = hash >> ROOT_BITS;; way >>= 1) {
        struct name *name = atomic_load_explicit(link, memory_order_acquire);
        if (!name) {
            fresh = fresh ? fresh : create(roots, pool, bytes, size, hash);
            if (!fresh || atomic_compare_exchange_strong(link, &name, fresh))
                return fresh;
        }
        if (name->hash == hash && name->size == size && memcmp(name->bytes, bytes, size) == 0)
            return name;
        link = &name->children[way & 1];
    }
}

struct name *names_intern_in(enum name_pool pool, const void *bytes, size_t size)
{
    return intern(lasting_names, pool, bytes, size);
}

static struct name *intern_code(name_table roots, const void *bytes, size_t size)
{
    struct name *name = intern(roots, NAMES_OF_CODE, bytes, size);
    const struct thread *thread = name ? NULL : current_thread;
    if (thread && thread->is_busy && thread->epoch == session->epoch)
        spool_count(thread->writer.spool, COUNTER_LOST_NAMES, 1);
    return name;
}

struct name *names_intern(const void *bytes, size_t size)
{
    return intern_code(lasting_names, bytes, size);
}

struct name *names_intern_frame(const void *bytes, size_t size)
{
    return intern_code(frame_names, bytes, size);
}

/* Rotates the tree into a list as it goes, and so needs no stack. */
static void free_tree(struct name *name)
{
    while (name) {
        struct name *next = name->children[0];
        if (next) {
            name->children[0] = next->children[1];
            next->children[1] = name;
        } else {
            next = name->children[1];
            _Atomic(struct name *) *list = &free_names[bytes_for(name->size) / MEMORY_ALIGNMENT];
            name->children[0] = *list;
            *list = name;
        }
        name = next;
    }
}

bool names_recycle_frames(void)
{
    if (!most_frame_bytes)
        most_frame_bytes = 2 * frame_bytes + FEWEST_RECYCLED_BYTES;
    if (frame_bytes <= most_frame_bytes)
        return false;
    for (size_t i = 0; i < COUNT_OF(frame_names); i++)
        free_tree(atomic_exchange(&frame_names[i], NULL));
    used_bytes[NAMES_OF_CODE] -= atomic_exchange(&frame_bytes, 0);
    most_frame_bytes = 0;
    return true;
}

void names_write(struct thread *thread, struct name *name)
{
    struct name_record record = { .number = name->number };
    if (writer_add(&thread->writer, RECORD_NAME, &record, sizeof record, name->bytes, name->size))
        atomic_store_explicit(&name->written_epoch, thread->epoch, memory_order_relaxed);
}
