#include "tool/util/hash_index.h"

#include "tool/util/memory.h"

enum { FIRST_SLOTS = 16 };

static void place(struct hash_index *index, struct hash_slot slot)
{
    size_t position = slot.hash & index->mask;
    while (index->slots[position].id_plus_one)
        position = (position + 1) & index->mask;
    index->slots[position] = slot;
}

static void grow(struct hash_index *index)
{
    struct hash_slot *old_slots = index->slots;
    size_t old_size = old_slots ? index->mask + 1 : 0;
    size_t size = old_slots ? old_size * 2 : FIRST_SLOTS;
    index->slots = memory_allocate(size, sizeof *index->slots);
    index->mask = size - 1;
    for (size_t i = 0; i < old_size; i++) {
        if (old_slots[i].id_plus_one)
            place(index, old_slots[i]);
    }
    free(old_slots);
}

void hash_index_add(struct hash_index *index, uint64_t hash, uint32_t id)
{
    if (!index->slots || index->count * 3 >= index->mask * 2)
        grow(index);
    place(index, (struct hash_slot){ .hash = (uint32_t)hash, .id_plus_one = id + 1 });
    index->count++;
}

/* Each later slot of the run moves into the hole, if its probe would pass that. */
void hash_index_remove(struct hash_index *index, uint64_t hash, uint32_t id)
{
    size_t mask = index->mask;
    size_t hole = (uint32_t)hash & mask;
    while (index->slots[hole].id_plus_one != id + 1)
        hole = (hole + 1) & mask;
    for (size_t next = (hole + 1) & mask; index->slots[next].id_plus_one;
         next = (next + 1) & mask) {
        if (((next - index->slots[next].hash) & mask) >= ((next - hole) & mask)) {
            index->slots[hole] = index->slots[next];
            hole = next;
        }
    }
    index->slots[hole] = (struct hash_slot){ 0 };
    index->count--;
}

void hash_index_free(struct hash_index *index)
{
    free(index->slots);
    *index = (struct hash_index){ 0 };
}
