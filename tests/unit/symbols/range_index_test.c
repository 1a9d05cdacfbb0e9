#include "tool/symbols/range_index.h"

#include "support/unit.h"

enum { SPACE = 200 };

/* By its definition: the range that starts last, then the shortest, then the highest value. */
static const struct range *innermost(const struct range *ranges, size_t count, uint64_t address)
{
    const struct range *best = NULL;
    for (const struct range *range = ranges; range < ranges + count; range++) {
        if (range->start <= address && address < range->end &&
            (!best || range->start > best->start ||
             (range->start == best->start && range->end <= best->end)))
            best = range;
    }
    return best;
}

TEST(finds_what_a_search_of_every_range_finds)
{
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        struct range ranges[40];
        struct range_index index = { 0 };
        size_t count = random_below(&seed, COUNT_OF(ranges));
        for (size_t i = 0; i < count; i++) {
            uint64_t start = random_below(&seed, SPACE);
            ranges[i] = (struct range){ start, start + random_below(&seed, i % 4 ? 8 : 90), i };
            range_index_add(&index, start, ranges[i].end, i);
        }
        range_index_sort(&index);
        for (uint64_t address = 0; address < SPACE; address++) {
            const struct range *expected = innermost(ranges, count, address);
            const struct range *found = range_index_find(&index, address);
            assert_int_equal(found ? found->value : count, expected ? expected->value : count);
        }
        range_index_free(&index);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_what_a_search_of_every_range_finds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
