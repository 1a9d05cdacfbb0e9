#include "agent/cpu/backlog.h"
#include "common/base/clock.h"
#include "support/unit.h"

enum { TICK_MS = 4, TICKS = 100, NEVER = -1 };

/* The first tick that gives up on a backlog which grows by `step_ms` at each of `steps` ticks. */
static int giving_up_tick(int64_t step_ms, int steps, int64_t period_ms)
{
    struct backlog backlog = { 0 };
    int64_t unclaimed_ms = 0;
    for (int tick = 1; tick <= TICKS; tick++) {
        unclaimed_ms += tick <= steps ? step_ms : 0;
        if (backlog_is_left_behind(&backlog, unclaimed_ms * NS_PER_MS, TICK_MS * NS_PER_MS,
                                   period_ms * NS_PER_MS))
            return tick;
    }
    return NEVER;
}

TEST(a_large_backlog_is_given_up_soon_after_it_stops_growing)
{
    assert_int_equal(giving_up_tick(100, 1, 1), 4);
    assert_int_equal(giving_up_tick(5, 20, 1), 23);
}

TEST(a_growing_backlog_waits_for_a_tick_in_the_kernel)
{
    assert_int_equal(giving_up_tick(5, TICKS, 1), NEVER);
    assert_int_equal(giving_up_tick(2, TICKS, 1), NEVER);
}

TEST(a_backlog_of_a_few_ticks_or_periods_waits_too)
{
    assert_int_equal(giving_up_tick(12, 1, 1), NEVER);
    assert_int_equal(giving_up_tick(100, 1, 100), NEVER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_backlog_is_given_up_soon_after_it_stops_growing),
        cmocka_unit_test(a_growing_backlog_waits_for_a_tick_in_the_kernel),
        cmocka_unit_test(a_backlog_of_a_few_ticks_or_periods_waits_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
