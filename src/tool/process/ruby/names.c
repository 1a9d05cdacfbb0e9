#include "tool/process/ruby/names.h"

#include <sys/mman.h>

#include "common/base/hash.h"

/* A program that compiles code without end must not fill chiri's memory. */
enum { MOST_NAMES = 1 << 20, FEWEST_RECYCLED_NAMES = 512 };

struct name {
    uint32_t number;
    uint32_t spool; /* the last that was told of it */
    size_t size;
    char bytes[];
};

static uint32_t spool_of(const struct interpreter_access *access)
{
    return access->writer->spool->number + 1;
}

static struct ruby_code_range find_function(void *context, uintptr_t address)
{
    enum { TRAMPOLINE_BYTES = 64 }; /* of a function without an unwind entry, as ffi makes */
    const struct ruby_names *names = context;
    uintptr_t start;
    size_t size;
    size = interpreter_function_at(names->access, address, &start, &size) ? start + size - address
                                                                          : TRAMPOLINE_BYTES;
    return (struct ruby_code_range){ interpreter_word_at(names->access, address), (uint32_t)size };
}

static void *intern(void *context, const struct ruby_description *description)
{
    struct ruby_names *names = context;
    char bytes[RUBY_MAX_METHOD_BYTES];
    size_t size = ruby_description_pack(description, bytes);
    for (uint64_t key = hash_bytes(bytes, size); names->by_hash.entries.count < MOST_NAMES; key++) {
        uint64_t *known = word_map_at(&names->by_hash, key);
        struct name *name = (struct name *)(uintptr_t)*known;
        if (!name) {
            name = arena_allocate(&names->arena, sizeof *name + size);
            *name = (struct name){ ++names->count, .size = size };
            memcpy(name->bytes, bytes, size);
            *known = (uintptr_t)name;
        }
        if (name->size == size && memcmp(name->bytes, bytes, size) == 0)
            return name;
    }
    return NULL;
}

static uint32_t publish(void *context, void *interned, uintptr_t function)
{
    const struct interpreter_access *access = ((const struct ruby_names *)context)->access;
    struct name *name = interned;
    struct name_record record = { name->number };
    if (function)
        interpreter_word_at(access, function);
    if (name->spool != spool_of(access) && !writer_add(access->writer, RECORD_RUBY_METHOD, &record,
                                                       sizeof record, name->bytes, name->size))
        return 0;
    name->spool = spool_of(access);
    return name->number;
}

/* A new spool is told of each method again, so that is when they can be forgotten. */
static void recycle_if_doubled(struct ruby_names *names)
{
    size_t count = names->by_hash.entries.count;
    if (!names->most_count)
        names->most_count = 2 * count + FEWEST_RECYCLED_NAMES;
    if (count <= names->most_count)
        return;
    ruby_names_free(names);
    *names = (struct ruby_names){ .count = names->count };
}

struct ruby_reader ruby_names_reader(struct ruby_names *names, const struct ruby_target *target,
                                     const struct interpreter_access *access,
                                     struct ruby_moment moment)
{
    static const struct ruby_method_sink sink = { find_function, intern, publish };
    if (names->spool && names->spool != spool_of(access))
        recycle_if_doubled(names);
    names->spool = spool_of(access);
    if (!names->cache)
        names->cache = mmap(NULL, RUBY_METHOD_CACHE_BYTES, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (names->cache == MAP_FAILED)
        memory_exhausted();
    names->access = access;
    return (struct ruby_reader){ target, names->cache, moment, &sink, names, spool_of(access) };
}

void ruby_names_free(struct ruby_names *names)
{
    if (names->cache)
        munmap(names->cache, RUBY_METHOD_CACHE_BYTES);
    word_map_free(&names->by_hash);
    arena_free(&names->arena);
}
