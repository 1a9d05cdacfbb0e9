#include "agent/cpu/accounting.h"
#include "support/unit.h"

enum { PERIOD_US = 1000, TICK_US = 4000, ON_TIMERS = 0, TARGETS = CPU_TO_WALK + 1 };

/* An event, with the exact clock, all ticks and user ticks; then what it must charge, by target.
 * Times are microseconds, but for the ticks, which are counted. */
struct row {
    enum cpu_event_kind kind;
    int64_t clocks[3];
    int64_t charged[TARGETS];
    int64_t us;
    bool ends_system_call;
};

static struct cpu_account open_account(int64_t first_period_us)
{
    return cpu_account_open(PERIOD_US * NS_PER_US, TICK_US * NS_PER_US, first_period_us * NS_PER_US,
                            (struct cpu_reading){ 0 });
}

static void apply(struct cpu_account *account, bool has_perf_event, struct row row,
                  int64_t charged[TARGETS])
{
    struct cpu_event event = {
        .kind = row.kind,
        .has_perf_event = has_perf_event,
        .ends_system_call = row.ends_system_call && cpu_account_lacks_ticks(account),
        .reading = { row.clocks[0] * NS_PER_US, row.clocks[1] * TICK_US * NS_PER_US,
                     row.clocks[2] * TICK_US * NS_PER_US },
        .ns = row.us * NS_PER_US,
    };
    struct cpu_charges charges = cpu_account_step(account, &event);
    for (size_t i = 0; i < charges.count; i++)
        charged[charges.items[i].target] += charges.items[i].ns / NS_PER_US;
}

static void check_rows(int64_t first_period_us, const struct row *rows, size_t count)
{
    struct cpu_account account = open_account(first_period_us);
    for (size_t i = 0; i < count; i++) {
        int64_t charged[TARGETS] = { 0 };
        apply(&account, first_period_us != ON_TIMERS, rows[i], charged);
        for (size_t target = 0; target < TARGETS; target++) {
            if (charged[target] != rows[i].charged[target])
                fail_msg("row %zu charges %ld us to target %zu, not %ld", i, charged[target],
                         target, rows[i].charged[target]);
        }
    }
}

#define CHECK(first_period_us, ...)                        \
    do {                                                   \
        const struct row rows[] = { __VA_ARGS__ };         \
        check_rows(first_period_us, rows, COUNT_OF(rows)); \
    } while (0)
#define TO(target, amount) .charged[CPU_TO_##target] = (amount)
#define NOTHING .us = 0

/* clang-format off */
TEST(each_period_in_user_code_is_one_sample)
{
    CHECK(PERIOD_US,
          { CPU_PERIOD, { 1000 }, TO(USER, 1000) },
          { CPU_PERIOD, { 0 }, TO(USER, 1000) },
          { CPU_TICK, { 2500, 1, 1 }, NOTHING },
          { CPU_END, { 2900, 1, 1 }, NOTHING });
}

TEST(a_short_first_period_counts_in_full)
{
    CHECK(250,
          { CPU_PERIOD, { 250 }, TO(USER, 1000) },
          { CPU_END, { 1200 }, NOTHING });
    CHECK(250, { CPU_END, { 300 }, TO(LAST_KERNEL, 1000) });
}

TEST(missed_periods_wait_for_a_tick_in_the_kernel)
{
    CHECK(PERIOD_US,
          { CPU_PERIOD, { 1000 }, TO(USER, 1000) },
          { CPU_TICK, { 3400, 1, 1 }, NOTHING },
          { CPU_PERIOD, { 0 }, TO(USER, 1000) },
          { CPU_TICK, { 7400, 2, 1 }, TO(KERNEL, 5000) },
          { CPU_END, { 9100, 2, 1 }, TO(LAST_KERNEL, 2000) });
}

TEST(stolen_time_is_taken_off_the_samples_after_the_next_reading)
{
    CHECK(PERIOD_US,
          { CPU_PERIOD, { 0 }, TO(USER, 1000) },
          { CPU_PERIOD, { 0 }, TO(USER, 1000) },
          { CPU_PERIOD, { 0 }, TO(USER, 1000) },
          { CPU_TICK, { 1500, 1, 1 }, NOTHING },
          { CPU_PERIOD, { 0 }, NOTHING },
          { CPU_PERIOD, { 0 }, TO(USER, 500) },
          { CPU_PERIOD, { 0 }, TO(USER, 1000) });
}

TEST(ticks_that_come_together_mean_a_blocked_signal)
{
    CHECK(PERIOD_US, { CPU_TICK, { 40000, 10, 10 }, TO(BLOCKED, 40000) });
    CHECK(PERIOD_US, { CPU_TICK, { 40000, 10, 3 }, TO(BLOCKED, 12000), TO(KERNEL, 28000) });
    CHECK(PERIOD_US, { CPU_TICK, { 40000, 10, 0 }, TO(KERNEL, 40000) });
    CHECK(PERIOD_US, { CPU_END, { 40000, 10, 5 }, TO(BLOCKED, 20000), TO(LAST_KERNEL, 20000) });
    CHECK(ON_TIMERS, { CPU_END, { 40000, 10, 5 }, TO(BLOCKED, 20000), TO(LAST_KERNEL, 20000) });
    CHECK(ON_TIMERS, { CPU_TICK, { 40000, 10, 10 }, TO(BLOCKED, 40000) });
}

TEST(the_agents_own_work_is_neither_blocked_nor_kernel_time)
{
    CHECK(PERIOD_US,
          { CPU_IN_AGENT, { 900 }, NOTHING },
          { CPU_IN_AGENT, { 2100 }, TO(HOOK, 1000) },
          { CPU_TICK, { 8000, 2, 2 }, NOTHING });
    CHECK(PERIOD_US,
          { CPU_PERIOD, { 1000 }, TO(USER, 1000) },
          { CPU_LONG_WALK, { 10000 }, TO(WALK, 9000), .us = 9500 },
          { CPU_TICK, { 10100, 2, 2 }, NOTHING },
          { CPU_END, { 10200, 2, 2 }, NOTHING });
}

TEST(a_walk_that_was_only_preempted_costs_nothing)
{
    CHECK(PERIOD_US,
          { CPU_PERIOD, { 1000 }, TO(USER, 1000) },
          { CPU_LONG_WALK, { 1020 }, .us = 50000 });
}

TEST(on_timers_each_tick_takes_the_time_since_the_last)
{
    CHECK(ON_TIMERS,
          { CPU_TICK, { 700, 1, 1 }, TO(USER, 4000) },
          { CPU_TICK, { 3700, 2, 1 }, TO(KERNEL, 3000) },
          { CPU_TICK, { 9700, 3, 2 }, TO(USER, 6000) },
          { CPU_END, { 12000, 3, 2 }, NOTHING });
}

TEST(an_older_thread_brings_its_time_to_its_first_tick)
{
    CHECK(PERIOD_US,
          { CPU_LATE_JOIN, { 3000, 1, 1 }, TO(USER, 3000) },
          { CPU_PERIOD, { 1000 }, TO(USER, 1000) });
    CHECK(PERIOD_US, { CPU_LATE_JOIN, { 3000, 1, 0 }, TO(KERNEL, 3000) });
    CHECK(PERIOD_US, { CPU_LATE_JOIN, { 90000, 22, 20 }, TO(BLOCKED, 90000) });
}

TEST(suspended_time_is_blocked_however_short)
{
    CHECK(PERIOD_US,
          { CPU_SUSPEND, { 100 }, NOTHING },
          { CPU_RESUME, { 400 }, TO(BLOCKED, 300) },
          { CPU_SUSPEND, { 500 }, NOTHING },
          { CPU_RESUME, { 20500, 5, 5 }, TO(BLOCKED, 20000) },
          { CPU_TICK, { 20600, 6, 6 }, NOTHING },
          { CPU_SUSPEND, { 20700 }, NOTHING },
          { CPU_END, { 30700, 8, 6 }, TO(BLOCKED, 10000) });
}

TEST(throttled_periods_are_not_kernel_time)
{
    CHECK(PERIOD_US,
          { CPU_PERIOD, { 1000 }, TO(USER, 1000) },
          { CPU_THROTTLED, { 4000 }, TO(USER, 3000), .us = 2000 },
          { CPU_TICK, { 4000, 1, 0 }, NOTHING },
          { CPU_PERIOD, { 0 }, TO(USER, 2000) });
}
/* clang-format on */

/* The tick, all of them in user code, that gives up on unclaimed time which grows by `step_us` at
 * each of the first `steps`; or 0. */
static int giving_up_tick(int64_t step_us, int steps)
{
    struct cpu_account account = open_account(PERIOD_US);
    int64_t charged[TARGETS] = { 0 };
    for (int tick = 1; tick <= 100; tick++) {
        int64_t clock_us = step_us * LESSER(tick, steps);
        apply(&account, true, (struct row){ CPU_TICK, { clock_us, tick, tick }, NOTHING }, charged);
        if (charged[CPU_TO_LAST_KERNEL])
            return charged[CPU_TO_LAST_KERNEL] == clock_us ? tick : -1;
    }
    return 0;
}

TEST(only_a_large_backlog_that_has_stopped_growing_goes_to_the_last_kernel_stack)
{
    assert_int_equal(giving_up_tick(100000, 1), 4);
    assert_int_equal(giving_up_tick(5000, 20), 23);
    assert_int_equal(giving_up_tick(5000, 100), 0);
    assert_int_equal(giving_up_tick(2000, 100), 0);
    assert_int_equal(giving_up_tick(12000, 1), 0);
}

TEST(the_clock_is_read_only_when_no_tick_has_come_for_long)
{
    struct cpu_account account = open_account(PERIOD_US);
    int64_t charged[TARGETS] = { 0 };
    int periods = 0;
    for (; !cpu_account_wants_clock(&account); periods++)
        apply(&account, true, (struct row){ CPU_PERIOD, { 0 }, NOTHING }, charged);
    assert_int_equal(periods, 16);
}

enum { SLOW_PERIOD_US = 10000 };

static int64_t skip_ticks(struct cpu_account *account, int ticks, int user_ticks)
{
    struct cpu_reading reading = { 0, ticks * account->tick_ns, user_ticks * account->tick_ns };
    return cpu_account_may_skip_ticks(account) ? cpu_account_skip_ticks(account, reading) : 0;
}

/* At 100 Hz, after a first sample that has postponed the timer to the fourth tick. */
static struct cpu_account open_skipping_account(void)
{
    int64_t period_ns = SLOW_PERIOD_US * NS_PER_US, charged[TARGETS] = { 0 };
    struct cpu_account account =
        cpu_account_open(period_ns, TICK_US * NS_PER_US, period_ns, (struct cpu_reading){ 0 });
    apply(&account, true, (struct row){ CPU_PERIOD, { 0 }, NOTHING }, charged);
    assert_int_equal(skip_ticks(&account, 0, 0), 14 * NS_PER_MS);
    return account;
}

TEST(after_skipped_ticks_only_a_signal_from_the_kernel_places_its_time)
{
    const struct row rows[] = {
        { CPU_TICK, { 24000, 4, 4 }, NOTHING },
        { CPU_TICK, { 24000, 4, 1 }, NOTHING },
        { CPU_TICK, { 24000, 4, 0 }, TO(KERNEL, 10000) },
        { CPU_TICK, { 28000, 5, 3 }, TO(KERNEL, 10000) },
        { CPU_TICK, { 50000, 10, 10 }, TO(BLOCKED, 40000) },
        { CPU_END, { 22000, 3, 3 }, TO(LAST_KERNEL, 10000) },
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct cpu_account account = open_skipping_account();
        int64_t charged[TARGETS] = { 0 };
        apply(&account, true, rows[i], charged);
        assert_memory_equal(charged, rows[i].charged, sizeof charged);
    }
}

TEST(ticks_are_skipped_only_while_they_have_nothing_to_do)
{
    int64_t charged[TARGETS] = { 0 };
    const struct row period = { CPU_PERIOD, { 0 }, NOTHING };
    struct cpu_account account = open_account(PERIOD_US);
    assert_false(cpu_account_may_skip_ticks(&account));

    account = open_skipping_account();
    assert_int_equal(skip_ticks(&account, 4, 4), 0);
    apply(&account, true, (struct row){ CPU_TICK, { 24000, 4, 4 }, NOTHING }, charged);
    apply(&account, true, period, charged);
    assert_false(cpu_account_may_skip_ticks(&account));
    apply(&account, true, (struct row){ CPU_TICK, { 32000, 5, 4 }, NOTHING }, charged);
    assert_int_equal(charged[CPU_TO_KERNEL], SLOW_PERIOD_US);
    assert_true(cpu_account_may_skip_ticks(&account));

    account = open_skipping_account();
    int periods = 1;
    for (; skip_ticks(&account, 2 * periods, 2 * periods); periods++) {
        assert_false(cpu_account_wants_clock(&account));
        apply(&account, true, period, charged);
    }
    assert_int_equal(periods, 16);
}

static bool is_unfair_after(int ticks, int64_t us_for_each)
{
    struct cpu_account account = open_account(PERIOD_US);
    int64_t charged[TARGETS] = { 0 };
    for (int tick = 1; tick <= ticks; tick++)
        apply(&account, true, (struct row){ CPU_TICK, { tick * us_for_each, tick }, NOTHING },
              charged);
    return cpu_account_is_unfair(&account);
}

TEST(too_few_ticks_for_much_kernel_time_are_unfair)
{
    assert_false(is_unfair_after(1000, TICK_US));
    assert_false(is_unfair_after(1000, 4400));
    assert_false(is_unfair_after(2, 40000));
    assert_true(is_unfair_after(20, 40000));
}

/* The kernel stops an event at its Nth interrupt in a tick, where N is the limit over HZ. */
TEST(the_period_stays_within_the_kernels_limit)
{
    const struct {
        int64_t asked_hz, max_rate, interrupts_in_a_tick;
    } cases[] = { { 1000, 0, 5 },     { 1000, 100000, 5 }, { 10000, 100000, 42 },
                  { 10000, 2500, 9 }, { 1000, 1000, 3 },   { 1000, 500, 1 } };
    const int64_t tick_ns = TICK_US * NS_PER_US;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t ns = cpu_period_for(NS_PER_SECOND / cases[i].asked_hz, tick_ns, cases[i].max_rate);
        assert_int_equal((tick_ns + ns - 1) / ns, cases[i].interrupts_in_a_tick);
    }
    assert_int_equal(cpu_period_for(NS_PER_MS, tick_ns, 250), 0);
}

TEST(between_ticks_the_return_of_a_system_call_claims_a_few_periods)
{
    struct cpu_account account = open_account(PERIOD_US);
    int64_t charged[TARGETS] = { 0 };
    const struct row returning = { CPU_PERIOD, .ends_system_call = true };
    apply(&account, true, (struct row){ CPU_TICK, { 3000, 1, 1 }, NOTHING }, charged);
    while (!cpu_account_wants_clock(&account))
        apply(&account, true, returning, charged);
    apply(&account, true, (struct row){ CPU_PERIOD, { 27000 }, NOTHING }, charged);
    apply(&account, true, (struct row){ CPU_PERIOD, { 0 }, NOTHING }, charged);
    assert_int_equal(charged[CPU_TO_SYSTEM_CALL], 0);

    apply(&account, true, returning, charged);
    assert_int_equal(charged[CPU_TO_SYSTEM_CALL], 4000);

    /* A tick takes the work back. */
    apply(&account, true, (struct row){ CPU_TICK, { 29000, 2, 2 }, NOTHING }, charged);
    apply(&account, true, returning, charged);
    apply(&account, true, (struct row){ CPU_TICK, { 30000, 3, 2 }, NOTHING }, charged);
    assert_int_equal(charged[CPU_TO_SYSTEM_CALL], 4000);
    assert_int_equal(charged[CPU_TO_KERNEL], 6000);
    assert_int_equal(charged[CPU_TO_USER], 20000);
}

TEST(one_long_walk_is_not_believed_but_a_series_is)
{
    assert_int_equal(cpu_expected_walk_ns(30 * NS_PER_US, 80 * NS_PER_MS), 2 * NS_PER_MS);
    assert_int_equal(cpu_expected_walk_ns(2 * NS_PER_MS, 30 * NS_PER_US), 30 * NS_PER_US);
    int64_t expected_ns = 0;
    for (int walks = 0; walks < 4; walks++)
        expected_ns = cpu_expected_walk_ns(expected_ns, 10 * NS_PER_MS);
    assert_int_equal(expected_ns, 10 * NS_PER_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_period_in_user_code_is_one_sample),
        cmocka_unit_test(a_short_first_period_counts_in_full),
        cmocka_unit_test(missed_periods_wait_for_a_tick_in_the_kernel),
        cmocka_unit_test(stolen_time_is_taken_off_the_samples_after_the_next_reading),
        cmocka_unit_test(ticks_that_come_together_mean_a_blocked_signal),
        cmocka_unit_test(the_agents_own_work_is_neither_blocked_nor_kernel_time),
        cmocka_unit_test(a_walk_that_was_only_preempted_costs_nothing),
        cmocka_unit_test(on_timers_each_tick_takes_the_time_since_the_last),
        cmocka_unit_test(an_older_thread_brings_its_time_to_its_first_tick),
        cmocka_unit_test(suspended_time_is_blocked_however_short),
        cmocka_unit_test(throttled_periods_are_not_kernel_time),
        cmocka_unit_test(
            only_a_large_backlog_that_has_stopped_growing_goes_to_the_last_kernel_stack),
        cmocka_unit_test(the_clock_is_read_only_when_no_tick_has_come_for_long),
        cmocka_unit_test(after_skipped_ticks_only_a_signal_from_the_kernel_places_its_time),
        cmocka_unit_test(ticks_are_skipped_only_while_they_have_nothing_to_do),
        cmocka_unit_test(too_few_ticks_for_much_kernel_time_are_unfair),
        cmocka_unit_test(the_period_stays_within_the_kernels_limit),
        cmocka_unit_test(between_ticks_the_return_of_a_system_call_claims_a_few_periods),
        cmocka_unit_test(one_long_walk_is_not_believed_but_a_series_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
