/* Finds the innermost of many address ranges, which may nest. All zeroes is an empty index. */
#ifndef TOOL_SYMBOLS_RANGE_INDEX_H
#define TOOL_SYMBOLS_RANGE_INDEX_H

#include "tool/util/vector.h"

struct range {
    uint64_t start;
    uint64_t end;
    uint64_t value;     /* the caller's; of equal ranges, the highest is the innermost */
    uint32_t enclosing; /* one more than the index of the last range still open at `start` */
};

struct range_index {
    VECTOR(struct range) ranges;
};

/* An empty range is dropped. */
void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint64_t value);
/* Call it between adding and finding. */
void range_index_sort(struct range_index *index);
/* NULL when no range holds `address`. */
const struct range *range_index_find(const struct range_index *index, uint64_t address);
/* How many ranges start at or before `address`. */
size_t range_index_rank(const struct range_index *index, uint64_t address);
void range_index_free(struct range_index *index);

#endif
