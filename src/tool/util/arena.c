#include "tool/util/arena.h"

#include <string.h>

enum { BLOCK_BYTES = 64 * 1024, ALIGNMENT = 8 };

static void *add_block(struct arena *arena, size_t size)
{
    void *block = memory_allocate(size, 1);
    VECTOR_PUSH(&arena->blocks, block);
    return block;
}

void *arena_allocate(struct arena *arena, size_t size)
{
    if (size > BLOCK_BYTES / 4)
        return add_block(arena, size);
    size = align_up(GREATER(size, 1), ALIGNMENT);
    if (size > arena->left) {
        arena->next = add_block(arena, BLOCK_BYTES);
        arena->left = BLOCK_BYTES;
    }
    arena->left -= size;
    arena->next += size;
    return arena->next - size;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_allocate(arena, size + 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

void arena_free(struct arena *arena)
{
    VECTOR_EACH(&arena->blocks, block)
        free(*block);
    free(arena->blocks.items);
    *arena = (struct arena){ 0 };
}
