#include "common/base/period.h"

#include "support/unit.h"

static int64_t rate_for(int64_t asked_hz)
{
    return NS_PER_SECOND / period_detuned(NS_PER_SECOND / asked_hz);
}

TEST(a_round_rate_goes_up)
{
    assert_int_equal(rate_for(60), 61);
    assert_int_equal(rate_for(100), 102);
    assert_int_equal(rate_for(250), 257);
    assert_int_equal(rate_for(1000), 1028);
}

TEST(a_rate_just_below_a_round_one_goes_down)
{
    assert_int_equal(rate_for(49), 47);
    assert_int_equal(rate_for(99), 96);
    assert_int_equal(rate_for(997), 970);
}

TEST(no_rate_comes_within_two_percent_of_a_power_of_ten)
{
    for (int64_t asked_hz = 1; asked_hz <= 10000; asked_hz++) {
        int64_t period_ns = period_detuned(NS_PER_SECOND / asked_hz);
        for (int64_t round_ns = NS_PER_SECOND; round_ns >= 100 * NS_PER_US; round_ns /= 10)
            assert_not_in_range(period_ns, round_ns - round_ns / 50, round_ns + round_ns / 50);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_round_rate_goes_up),
        cmocka_unit_test(a_rate_just_below_a_round_one_goes_down),
        cmocka_unit_test(no_rate_comes_within_two_percent_of_a_power_of_ten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
