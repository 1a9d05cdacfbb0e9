#include "tool/util/vector.h"

enum { FIRST_CAPACITY = 8 };

void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    size_t doubled = *capacity ? *capacity * 2 : FIRST_CAPACITY;
    *capacity = GREATER(doubled, needed);
    return memory_resize(items, *capacity, item_size);
}
