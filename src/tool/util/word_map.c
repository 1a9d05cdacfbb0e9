#include "tool/util/word_map.h"

uint64_t *word_map_find(const struct word_map *map, uint64_t key)
{
    struct hash_probe probe = hash_index_probe(&map->index, hash_word(key));
    for (uint32_t id; hash_index_next(&map->index, &probe, &id);) {
        if (map->entries.items[id].key == key)
            return &map->entries.items[id].value;
    }
    return NULL;
}

uint64_t *word_map_at(struct word_map *map, uint64_t key)
{
    uint64_t *value = word_map_find(map, key);
    if (value)
        return value;
    uint32_t id = VECTOR_PUSH(&map->entries, (struct word_entry){ .key = key });
    hash_index_add(&map->index, hash_word(key), id);
    return &map->entries.items[id].value;
}

void word_map_remove(struct word_map *map, uint64_t key)
{
    if (!word_map_find(map, key))
        return;
    struct hash_probe probe = hash_index_probe(&map->index, hash_word(key));
    uint32_t id = 0;
    while (hash_index_next(&map->index, &probe, &id) && map->entries.items[id].key != key)
        continue;
    hash_index_remove(&map->index, hash_word(key), id);
    uint32_t last = (uint32_t)--map->entries.count;
    if (id == last)
        return;
    struct word_entry moved = map->entries.items[id] = map->entries.items[last];
    hash_index_remove(&map->index, hash_word(moved.key), last);
    hash_index_add(&map->index, hash_word(moved.key), id);
}

void word_map_free(struct word_map *map)
{
    VECTOR_FREE(&map->entries);
    hash_index_free(&map->index);
}
