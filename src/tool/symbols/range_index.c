#include "tool/symbols/range_index.h"

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint64_t value)
{
    if (start < end)
        VECTOR_PUSH(&index->ranges, (struct range){ .start = start, .end = end, .value = value });
}

static int outermost_first(const void *left_item, const void *right_item)
{
    const struct range *left = left_item;
    const struct range *right = right_item;
    if (left->start != right->start)
        return COMPARE(left->start, right->start);
    if (left->end != right->end)
        return COMPARE(right->end, left->end);
    return COMPARE(left->value, right->value);
}

/* Of the first `count` ranges, one more than the index of the last that is open at `address`. */
static size_t last_open(const struct range *ranges, size_t count, uint64_t address)
{
    while (count > 0 && ranges[count - 1].end <= address)
        count = ranges[count - 1].enclosing;
    return count;
}

void range_index_sort(struct range_index *index)
{
    struct range *ranges = index->ranges.items;
    size_t in_order = 1;
    while (in_order < index->ranges.count &&
           outermost_first(&ranges[in_order - 1], &ranges[in_order]) <= 0)
        in_order++;
    if (in_order < index->ranges.count)
        VECTOR_SORT(&index->ranges, outermost_first);
    for (size_t i = 0; i < index->ranges.count; i++)
        ranges[i].enclosing = last_open(ranges, i, ranges[i].start);
}

size_t range_index_rank(const struct range_index *index, uint64_t address)
{
    size_t low = 0;
    size_t high = index->ranges.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->ranges.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct range *range_index_find(const struct range_index *index, uint64_t address)
{
    size_t found = last_open(index->ranges.items, range_index_rank(index, address), address);
    return found ? &index->ranges.items[found - 1] : NULL;
}

void range_index_free(struct range_index *index)
{
    VECTOR_FREE(&index->ranges);
}
