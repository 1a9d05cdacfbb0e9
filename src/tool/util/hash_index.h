/* Finds items of the caller's own array by hash. All zeroes is an empty index.
 *
 *     struct hash_probe probe = hash_index_probe(&index, hash);
 *     while (hash_index_next(&index, &probe, &id))
 *         if (equal(&items[id], wanted))
 *             return id;
 *     hash_index_add(&index, hash, new_id);
 */
#ifndef TOOL_UTIL_HASH_INDEX_H
#define TOOL_UTIL_HASH_INDEX_H

#include "common/base/hash.h"

struct hash_slot {
    uint32_t hash;
    uint32_t id_plus_one;
};

struct hash_index {
    struct hash_slot *slots;
    size_t mask;
    size_t count;
};

struct hash_probe {
    uint32_t hash;
    size_t position;
};

static inline struct hash_probe hash_index_probe(const struct hash_index *index, uint64_t hash)
{
    return (struct hash_probe){ .hash = (uint32_t)hash, .position = (uint32_t)hash & index->mask };
}

/* Gives the next item that may be the wanted one. */
static inline bool hash_index_next(const struct hash_index *index, struct hash_probe *probe,
                                   uint32_t *id)
{
    while (index->slots && index->slots[probe->position].id_plus_one) {
        struct hash_slot slot = index->slots[probe->position];
        probe->position = (probe->position + 1) & index->mask;
        if (slot.hash == probe->hash) {
            *id = slot.id_plus_one - 1;
            return true;
        }
    }
    return false;
}

void hash_index_add(struct hash_index *index, uint64_t hash, uint32_t id);
/* The item must be there. */
void hash_index_remove(struct hash_index *index, uint64_t hash, uint32_t id);
void hash_index_free(struct hash_index *index);

#endif
