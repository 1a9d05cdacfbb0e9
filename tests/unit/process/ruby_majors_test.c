#include "tool/process/ruby/majors.h"

#include "support/unit.h"

/* The words of Ruby 3.4's collector that end in its count of collections. */
static uint64_t last_cycle(struct ruby_majors *majors, uint64_t minor, uint64_t major, uint64_t all)
{
    uint64_t words[] = { 0, 0, 0x3f6402c8d8b0c31a, minor, major, 0, 0, 0, 37484, 31, all };
    struct stack_window memory = { (uintptr_t)words, (uintptr_t)(words + COUNT_OF(words)) };
    return ruby_majors_last_cycle(majors, &memory, (uintptr_t)&words[COUNT_OF(words) - 1]);
}

static void only_a_major_collection_moves_the_last_cycle(void **state)
{
    (void)state;
    struct ruby_majors majors = { 0 };
    assert_int_equal(last_cycle(&majors, 22, 4, 26), 26);
    assert_int_equal(last_cycle(&majors, 25, 4, 29), 26);
    assert_int_equal(last_cycle(&majors, 27, 5, 32), 32);
    assert_int_equal(last_cycle(&majors, 28, 5, 33), 32);
}

static void counts_that_do_not_add_up_in_one_way_prove_nothing(void **state)
{
    (void)state;
    struct ruby_majors majors = { 0 };
    assert_int_equal(last_cycle(&majors, 22, 4, 27), 0);
    assert_int_equal(last_cycle(&majors, 0, 4, 4), 0);
    assert_int_equal(last_cycle(&majors, 37500, 15, 37484 + 31), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_major_collection_moves_the_last_cycle),
        cmocka_unit_test(counts_that_do_not_add_up_in_one_way_prove_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
