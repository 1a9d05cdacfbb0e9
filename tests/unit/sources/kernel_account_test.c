/* No test can have a hypervisor take the processor, so the counts are given. */
#include "support/unit.h"
#include "tool/sources/kernel/account.h"

enum { SAMPLED = 60, COUNTED = 100 };

static const struct sampler lone = { .meter = METER_CPU, .sampled_events = SAMPLED };

TEST(time_that_the_process_did_not_use_is_left_out)
{
    assert_int_equal(kernel_without_stolen_time(&lone, COUNTED, 70), 70);
    assert_int_equal(kernel_without_stolen_time(&lone, COUNTED, 110), COUNTED);
}

TEST(an_early_reading_takes_nothing_from_the_samples)
{
    assert_int_equal(kernel_without_stolen_time(&lone, COUNTED, 20), SAMPLED);
}

TEST(the_count_stands_where_the_process_clock_cannot_speak)
{
    struct sampler others[] = { lone, lone, lone };
    others[0].tasks.has_seen_child = true;
    others[1].tasks.losses = 1;
    others[2].meter = METER_EVENT;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_int_equal(kernel_without_stolen_time(&others[i], COUNTED, 70), COUNTED);
    assert_int_equal(kernel_without_stolen_time(&lone, COUNTED, 0), COUNTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_that_the_process_did_not_use_is_left_out),
        cmocka_unit_test(an_early_reading_takes_nothing_from_the_samples),
        cmocka_unit_test(the_count_stands_where_the_process_clock_cannot_speak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
