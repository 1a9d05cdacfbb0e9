/* A map from any 64-bit word to another, kept in the order of insertion. All zeroes is empty. */
#ifndef TOOL_UTIL_WORD_MAP_H
#define TOOL_UTIL_WORD_MAP_H

#include "tool/util/hash_index.h"
#include "tool/util/vector.h"

struct word_entry {
    uint64_t key;
    uint64_t value;
};

struct word_map {
    VECTOR(struct word_entry) entries;
    struct hash_index index;
};

static inline uint64_t word_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* The value of `key`, or NULL. The pointer holds until the next insertion. */
uint64_t *word_map_find(const struct word_map *map, uint64_t key);
/* The same, but a missing key is inserted with the value 0. */
uint64_t *word_map_at(struct word_map *map, uint64_t key) NEVER_NULL;
/* The last entry takes its place in the order. */
void word_map_remove(struct word_map *map, uint64_t key);
void word_map_free(struct word_map *map);

#endif
