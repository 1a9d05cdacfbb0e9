#include "support/unit.h"
#include "tool/process/address_space.h"

enum { SIZE = 64 };

TEST(mappings_replace_each_other_as_in_a_table_of_bytes)
{
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        struct address_space space = { 0 };
        uint64_t offsets[SIZE] = { 0 };
        for (uint64_t step = 1; step <= 12; step++) {
            uint64_t start = random_below(&seed, SIZE);
            uint64_t end = start + random_below(&seed, SIZE - start + 1);
            address_space_map(&space, (struct mapping){ start, end, step * 1000 });
            for (uint64_t address = start; address < end; address++)
                offsets[address] = step * 1000 + address - start;
            for (uint64_t address = 0; address < SIZE; address++) {
                const struct mapping *found = address_space_find(&space, address);
                assert_int_equal(found ? found->offset + address - found->start : 0,
                                 offsets[address]);
            }
        }
        address_space_free(&space);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mappings_replace_each_other_as_in_a_table_of_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
