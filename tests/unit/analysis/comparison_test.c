#include "tool/analysis/comparison.h"

#include <stdio.h>

#include "support/sketch.h"
#include "support/unit.h"
#include "tool/analysis/merge.h"
#include "tool/model/facts.h"
#include "tool/model/validate.h"
#include "tool/util/units.h"

enum { FUNCTIONS = 40, RUNS = 200 };

/* Samples a program whose functions take 50 ms each, but for f0, which takes `f0_ms`. */
static struct profile *simulate(uint64_t *seed, int period_ms, int f0_ms)
{
    enum { CHANCES_A_MS = 10 };
    struct profile *profile = builder_create();
    builder_metric(profile, "cpu", UNIT_NANOSECONDS, 0);
    builder_metric(profile, "samples", UNIT_COUNT, 0);
    for (int function = 0; function < FUNCTIONS; function++) {
        int64_t hits = 0;
        for (int chance = 0; chance < (function ? 50 : f0_ms) * CHANCES_A_MS; chance++)
            hits += random_below(seed, (uint64_t)CHANCES_A_MS * period_ms) == 0;
        char stack[32];
        snprintf(stack, sizeof stack, "main;f%d", function);
        sketch_sample(profile, stack, hits * period_ms * NS_PER_MS, hits);
    }
    return profile;
}

/* In how many of the runs a regression is found. */
static int count_alarms(int before_period_ms, int after_period_ms, int f0_ms)
{
    uint64_t seed = 1;
    int alarms = 0;
    for (int run = 0; run < RUNS; run++) {
        struct profile *before = simulate(&seed, before_period_ms, 50);
        struct profile *after = simulate(&seed, after_period_ms, f0_ms);
        struct comparison comparison =
            comparison_create((const struct profile *[]){ before, after },
                              (const struct profile *[]){ before, after },
                              (struct grouping_key){ BY_FUNCTION }, false);
        struct changed_row row;
        alarms += comparison_find_regression(&comparison, 0, &row);
        comparison_free(&comparison);
        profile_free(before);
        profile_free(after);
    }
    return alarms;
}

TEST(an_unchanged_program_raises_an_alarm_in_under_one_comparison_of_twenty)
{
    assert_in_range(count_alarms(1, 1, 50), 0, RUNS / 20);
    assert_in_range(count_alarms(1, 4, 50), 0, RUNS / 20);
    assert_in_range(count_alarms(4, 1, 50), 0, RUNS / 20);
}

TEST(a_function_that_takes_three_times_as_long_is_found)
{
    assert_in_range(count_alarms(1, 1, 150), RUNS * 99 / 100, RUNS);
}

static struct change change_of(const char *metric, const char *unit, uint32_t flags,
                               int64_t lightest, int64_t before, int64_t after)
{
    struct profile *profiles[2];
    for (int i = 0; i < 2; i++) {
        profiles[i] = builder_create();
        builder_metric(profiles[i], metric, unit, flags);
        sketch_sample(profiles[i], "f", i ? after : before, 0);
        sketch_sample(profiles[i], "g", lightest, 0);
    }
    struct comparison comparison =
        comparison_create((const struct profile *[]){ profiles[0], profiles[1] },
                          (const struct profile *[]){ profiles[0], profiles[1] },
                          (struct grouping_key){ BY_FUNCTION }, false);
    struct change change = comparison.rows.items[0].self;
    comparison_free(&comparison);
    profile_free(profiles[0]);
    profile_free(profiles[1]);
    return change;
}

TEST(exact_counts_have_no_noise)
{
    assert_true(change_is_significant(
        change_of("instructions", UNIT_COUNT, METRIC_EXACT, 1, 1000000, 1000001)));
}

/* 40 and 60 samples differ by 2 standard deviations of 10 samples. */
TEST(the_noise_of_an_estimate_follows_from_the_weight_of_one_sample)
{
    struct change change =
        change_of("alloc_bytes", UNIT_BYTES, METRIC_ESTIMATED, 4096, 40 * 4096, 60 * 4096);
    assert_int_equal(change.noise, 3 * 10 * 4096);
    assert_false(change_is_significant(change));
}

TEST(merging_adds_up_every_metric_and_lays_timelines_end_to_end)
{
    struct merger merger = { 0 };
    struct error error;
    int64_t totals[2] = { 0 };
    int64_t wall_ns = 0;
    size_t events = 0;
    for (uint64_t run = 0; run < 6; run++) {
        struct profile *profile = sketch_random(run / 2, 30);
        assert_true(merger_add(&merger, profile, &error));
        for (size_t metric = 0; metric < 2; metric++)
            totals[metric] += profile_total(profile, metric);
        assert_true(merger.sum->events.items[events].time_ns >= wall_ns);
        wall_ns += facts_number(profile, FACT_WALL, 0);
        events += profile->events.count;
        profile_free(profile);
    }
    assert_true(merger_finish(&merger, &error));
    assert_true(profile_validate(merger.sum, &error));
    for (size_t metric = 0; metric < 2; metric++)
        assert_int_equal(profile_total(merger.sum, metric), totals[metric]);
    assert_in_range(merger.sum->samples.count, 80, 90);
    assert_int_equal(merger.sum->code.count, 9);
    assert_int_equal(merger.sum->events.count, events);
    assert_int_equal(facts_number(merger.sum, FACT_WALL, 0), wall_ns);
    assert_int_equal(facts_number(merger.sum, FACT_MERGED_RUNS, 0), 6);
    merger_free(&merger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unchanged_program_raises_an_alarm_in_under_one_comparison_of_twenty),
        cmocka_unit_test(a_function_that_takes_three_times_as_long_is_found),
        cmocka_unit_test(exact_counts_have_no_noise),
        cmocka_unit_test(the_noise_of_an_estimate_follows_from_the_weight_of_one_sample),
        cmocka_unit_test(merging_adds_up_every_metric_and_lays_timelines_end_to_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
