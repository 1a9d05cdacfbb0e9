/* Memory that is released all at once and never moves. All zeroes is an empty arena. */
#ifndef TOOL_UTIL_ARENA_H
#define TOOL_UTIL_ARENA_H

#include "tool/util/vector.h"

struct arena {
    VECTOR(void *) blocks;
    char *next;
    size_t left;
};

/* Zeroed, and aligned to 8 bytes. */
void *arena_allocate(struct arena *arena, size_t size) NEVER_NULL;
/* The copy is followed by a NUL. */
void *arena_copy(struct arena *arena, const void *bytes, size_t size) NEVER_NULL;
void arena_free(struct arena *arena);

#endif
