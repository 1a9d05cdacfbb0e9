#include "agent/api/spans/paths.h"

#include "common/base/hash.h"
#include "common/base/system_call.h"

enum {
    ROOT_BITS = 12,
    /* So that one span with endless inner names leaves room for the others. */
    MOST_INNER_PATHS = 1024,
    MOST_OUTERMOST_PATHS = 4096,
    USUAL_BYTES = 12 << 20,
    BYTES_WITH_RESERVE = 16 << 20,
};

struct paths {
    _Atomic(struct span_path *) roots[1 << ROOT_BITS];
    _Atomic uint32_t outermost_count;
    _Atomic size_t used_bytes;
    _Alignas(16) char bytes[BYTES_WITH_RESERVE];
};

static _Atomic(struct paths *) paths;

/* A step as it is stored. */
struct query {
    struct span_path *outer;
    struct span_step step;
    size_t key_size;
    size_t name_size;
    size_t text_size;
    uint64_t name_hash;
    uint64_t hash;
};

bool paths_prepare(void)
{
    struct paths *fresh = paths ? NULL : system_map_zeroes(sizeof *fresh);
    struct paths *none = NULL;
    if (fresh && !atomic_compare_exchange_strong(&paths, &none, fresh))
        system_unmap(fresh, sizeof *fresh);
    return paths != NULL;
}

void paths_forget(void)
{
    struct paths *old = atomic_exchange(&paths, NULL);
    if (old)
        system_unmap(old, sizeof *old);
}

static struct query query_of(struct span_path *outer, struct span_step step)
{
    struct query query = { .step = step,
                           .key_size = strnlen(step.key, SPAN_KEY_BYTES - 1),
                           .name_size = strnlen(step.name, SPAN_NAME_BYTES) };
    query.text_size = query.key_size + query.name_size + (step.lane ? 4 : 2);
    while (outer && (outer->depth == SPAN_MOST_DEPTH ||
                     outer->text->size + query.text_size > NAME_MAX_BYTES))
        outer = outer->outer;
    query.outer = outer;
    query.text_size += outer ? outer->text->size : 0;
    query.name_hash = hash_bytes(step.name, query.name_size);
    query.hash =
        hash_combine(hash_combine(query.name_hash, (uintptr_t)outer ^ (uint64_t)step.lane << 56),
                     hash_bytes(step.key, query.key_size));
    return query;
}

static char *add_part(char *next, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *next++ = bytes[i] == SPAN_STEP || bytes[i] == SPAN_NAME || bytes[i] == SPAN_LANE
                      ? (char)' '
                      : bytes[i];
    return next;
}

static struct span_path *create(const struct query *query, bool may_use_reserve)
{
    struct span_path *outer = query->outer;
    _Atomic uint32_t *siblings = outer ? &outer->inner_count : &paths->outermost_count;
    size_t size =
        align_up(sizeof(struct span_path) + sizeof(struct name) + query->text_size + 1, 16);
    /* Lanes multiply the paths, so they get only a part of the room. */
    uint32_t share = query->step.lane ? 2 : 1;
    if (!may_use_reserve &&
        (*siblings >= (outer ? MOST_INNER_PATHS : MOST_OUTERMOST_PATHS) / share ||
         paths->used_bytes > USUAL_BYTES / share))
        return NULL;
    size_t offset = atomic_fetch_add(&paths->used_bytes, size);
    if (offset + size > sizeof paths->bytes)
        return NULL;
    ++*siblings;

    struct span_path *path = (struct span_path *)(paths->bytes + offset);
    path->hash = query->hash;
    path->outer = outer;
    path->lane = query->step.lane;
    path->depth = outer ? outer->depth + 1 : 1;
    path->name_hash = (uint32_t)query->name_hash;
    path->is_lumped = strcmp(query->step.name, SPAN_OTHER_NAMES) == 0;
    memcpy(path->key, query->step.key, query->key_size);
    path->text = (struct name *)(path + 1);
    path->text->number = names_take_number();
    path->text->size = query->text_size;
    char *next = path->text->bytes;
    if (outer) {
        memcpy(next, outer->text->bytes, outer->text->size);
        next += outer->text->size;
    }
    *next++ = SPAN_STEP;
    if (path->lane) {
        *next++ = SPAN_LANE;
        *next++ = (char)(SPAN_LANE_BASE + path->lane);
    }
    next = add_part(next, query->step.key, query->key_size);
    *next++ = SPAN_NAME;
    path->name = next;
    add_part(next, query->step.name, query->name_size);
    return path;
}

/* Among so few paths, equal hashes of 64 bits mean equal steps. */
static struct span_path *intern(struct span_path *outer, struct span_step step,
                                bool may_use_reserve)
{
    struct query query = query_of(outer, step);
    _Atomic(struct span_path *) *link = &paths->roots[query.hash % COUNT_OF(paths->roots)];
    struct span_path *fresh = NULL;
    for (uint64_t way = query.hash >> ROOT_BITS;; way >>= 1) {
        struct span_path *path = atomic_load_explicit(link, memory_order_acquire);
        if (!path) {
            fresh = fresh ? fresh : create(&query, may_use_reserve);
            if (!fresh || atomic_compare_exchange_strong(link, &path, fresh))
                return fresh;
        }
        if (path->hash == query.hash && path->outer == query.outer)
            return path;
        link = &path->children[way & 1];
    }
}

struct span_path *paths_find(struct span_path *outer, struct span_step step)
{
    struct span_path *path = intern(outer, step, false);
    if (!path && step.lane)
        path = intern(outer, (struct span_step){ step.key, step.name }, false);
    if (LIKELY(path))
        return path;
    /* This one is made first, while the reserve has room. */
    struct span_path *last_resort = intern(NULL, (struct span_step){ "", SPAN_OTHER_NAMES }, true);
    path = intern(outer, (struct span_step){ step.key, SPAN_OTHER_NAMES }, true);
    return path ? path : last_resort;
}

struct span_path *paths_find_in_reserve(struct span_path *outer, struct span_step step)
{
    return intern(outer, step, true);
}
