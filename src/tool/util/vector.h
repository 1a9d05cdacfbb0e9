/* A growing array. All zeroes is an empty one. Growth moves the items, so keep indexes across a
 * push, not pointers. The macros evaluate `vector`, a pointer, several times. */
#ifndef TOOL_UTIL_VECTOR_H
#define TOOL_UTIL_VECTOR_H

#include "tool/util/memory.h"

#define VECTOR(type)             \
    struct {                     \
        __typeof__(type) *items; \
        size_t count;            \
        size_t capacity;         \
    }

/* For the macros: returns `items`, moved to where `needed` of them fit. */
void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size) NEVER_NULL;

#define VECTOR_RESERVE(vector, needed)                                                   \
    ((vector)->items = (vector)->items && (needed) <= (vector)->capacity                 \
                           ? (vector)->items                                             \
                           : vector_grow((vector)->items, &(vector)->capacity, (needed), \
                                         sizeof *(vector)->items))

/* Appends the item, and gives its index. */
#define VECTOR_PUSH(vector, ...)                                  \
    __extension__({                                               \
        __typeof__(*(vector)->items) pushed_item = (__VA_ARGS__); \
        VECTOR_RESERVE(vector, (vector)->count + 1);              \
        (vector)->items[(vector)->count] = pushed_item;           \
        (vector)->count++;                                        \
    })

/* Grows to at least `wanted` items; the new ones are zeroed. */
#define VECTOR_EXTEND(vector, wanted)                                                     \
    __extension__({                                                                       \
        size_t wanted_count = (wanted);                                                   \
        VECTOR_RESERVE(vector, wanted_count);                                             \
        if (wanted_count > (vector)->count) {                                             \
            __builtin_memset((vector)->items + (vector)->count, 0,                        \
                             (wanted_count - (vector)->count) * sizeof *(vector)->items); \
            (vector)->count = wanted_count;                                               \
        }                                                                                 \
    })

/* Loops with `item` pointing at each in turn. */
#define VECTOR_EACH(vector, item)                                \
    for (__typeof__(*(vector)->items) *(item) = (vector)->items; \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define VECTOR_SORT(vector, compare)                                                 \
    ((vector)->count > 1                                                             \
         ? qsort((vector)->items, (vector)->count, sizeof *(vector)->items, compare) \
         : (void)0)

#define VECTOR_FREE(vector)                         \
    (free((vector)->items), (vector)->items = NULL, \
     (void)((vector)->count = (vector)->capacity = 0))

#endif
