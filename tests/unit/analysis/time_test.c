/* --since and --until, on one profile and on a folder of windows. */
#include <string.h>
#include <unistd.h>

#include "support/sketch.h"
#include "support/unit.h"
#include "tool/analysis/time_cut.h"
#include "tool/analysis/window_sum.h"
#include "tool/model/facts.h"
#include "tool/model/validate.h"
#include "tool/store/store.h"
#include "tool/store/window_files.h"
#include "tool/util/file.h"

#define SECOND NS_PER_SECOND
/* 2026-03-01 12:00:00 UTC, which is 13:00 in the tests' zone. */
#define NOON (INT64_C(1772366400) * SECOND)

enum { CPU, SAMPLES, ALLOCATED, LIVE };

static struct error error;

static bool resolve(const char *since, const char *until, int64_t seconds, struct time_range *range)
{
    setenv("TZ", "CET-1", true);
    return time_range_resolve((struct time_bounds){ since, until },
                              (struct time_range){ NOON, NOON + seconds * SECOND }, range, &error);
}

TEST(reads_spans_and_clock_times)
{
    static const struct {
        const char *since, *until;
        int64_t length, start_ms, end_ms;
    } rows[] = {
        { "30s", NULL, 100, 70000, 100000 },
        { "1m30s", "500ms", 100, 10000, 99500 },
        { "1.5h", NULL, 100, 0, 100000 },
        { "13:00:10", "13:01", 100, 10000, 60000 },
        { "12:59", "13:30", 100, 0, 100000 },
        { "2026-03-01 13:00:10.25", "2026-03-01T12:00:20Z", 100, 10250, 20000 },
        { "2026-03-01", "07:00:30-05:00", 100, 0, 30000 },
        { "23:59", "00:01", 86400, 39540000, 39660000 },
        { "13:00", "13:10", 86400 + 60, 86400000, 86460000 },
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct time_range range;
        assert_true(resolve(rows[i].since, rows[i].until, rows[i].length, &range));
        assert_int_equal(range.start_ns, NOON + rows[i].start_ms * NS_PER_MS);
        assert_int_equal(range.end_ns, NOON + rows[i].end_ms * NS_PER_MS);
    }
}

TEST(refuses_other_times_and_empty_ranges)
{
    struct time_range range;
    static const char *const words[] = { "",     "30",    "-5s",        "5x",
                                         "1e3s", "25:00", "2026-02-30", "13:00 pm" };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        assert_false(resolve(words[i], NULL, 100, &range));
        assert_non_null(strstr(error.message, "--since takes"));
    }
    assert_false(resolve("10s", "20s", 100, &range));
    assert_non_null(strstr(error.message, "is not before"));
    assert_false(resolve("14:00", NULL, 100, &range));
    assert_non_null(strstr(error.message, "from 2026-03-01 13:00:00 to 2026-03-01 13:01:40"));
}

/* Ten seconds from `start`. */
static struct profile *begin(int64_t start)
{
    struct profile *profile = builder_create();
    builder_metric(profile, "cpu", UNIT_NANOSECONDS, 0);
    builder_metric(profile, "samples", UNIT_COUNT, 0);
    builder_metric(profile, "alloc_bytes", UNIT_BYTES, 0);
    builder_metric(profile, "live_bytes", UNIT_BYTES, METRIC_LEVEL);
    facts_set_number(profile, FACT_STARTED, UNIT_COUNT, NOON + start * SECOND);
    facts_set_number(profile, FACT_WALL, UNIT_NANOSECONDS, 10 * SECOND);
    facts_set_number(profile, FACT_USER, UNIT_NANOSECONDS, 10 * SECOND);
    return profile;
}

static uint32_t sample_of(struct profile *profile, const char *frames)
{
    return builder_sample(profile, (struct sample){ sketch_stack(profile, frames) });
}

/* One sample a second. The last of every `stride` is on the timeline, with the time of them all. */
static void run(struct profile *profile, const char *frames, int64_t from, int64_t to, int stride)
{
    uint32_t sample = sample_of(profile, frames);
    for (int64_t second = from + 1; second <= to; second++) {
        builder_add_to_sample(profile, sample, CPU, SECOND);
        builder_add_to_sample(profile, sample, SAMPLES, 1);
        if (second % stride == 0)
            VECTOR_PUSH(&profile->events,
                        (struct event){ second * SECOND, stride * SECOND, sample });
    }
}

static struct profile *two_phases(int stride)
{
    struct profile *profile = begin(0);
    run(profile, "main;load", 0, 5, stride);
    run(profile, "main;serve", 5, 10, stride);
    builder_add_to_sample(profile, sample_of(profile, "main;grow"), ALLOCATED, 100);
    assert_true(builder_finish(profile, &error));
    return profile;
}

static int64_t value_of(const struct profile *profile, const char *frames, size_t metric)
{
    int64_t value = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        char *names = sketch_names(profile, profile->samples.items[i].stack);
        value += strcmp(names, frames) == 0 ? profile_sample_values(profile, i)[metric] : 0;
        free(names);
    }
    return value;
}

static bool has_note(const struct profile *profile, const char *part)
{
    VECTOR_EACH(&profile->notes, note) {
        if (strstr(profile_string(profile, note->text), part))
            return true;
    }
    return false;
}

TEST(cuts_a_profile_exactly)
{
    struct profile *profile = two_phases(1);
    assert_true(time_cut_apply(profile, (struct time_bounds){ "6.5s", "2s" }, NULL, &error));
    assert_true(profile_validate(profile, &error));
    assert_int_equal(value_of(profile, "main;load", CPU), SECOND * 3 / 2);
    assert_int_equal(value_of(profile, "main;serve", CPU), 3 * SECOND);
    assert_int_equal(value_of(profile, "main;serve", SAMPLES), 3);
    assert_int_equal(profile->metrics.count, 2);
    assert_int_equal(profile->notes.count, 0);
    assert_int_equal(profile->events.items[0].time_ns, SECOND / 2);
    assert_int_equal(facts_number(profile, FACT_WALL, 0), SECOND * 9 / 2);
    assert_null(facts_find(profile, FACT_USER));
    profile_free(profile);
}

TEST(says_that_a_thinned_timeline_gives_an_estimate)
{
    struct profile *profile = two_phases(2);
    assert_true(time_cut_apply(profile, (struct time_bounds){ "4s" }, NULL, &error));
    assert_int_equal(profile_total(profile, CPU), 4 * SECOND);
    assert_int_equal(value_of(profile, "main;load", CPU), 0);
    assert_true(profile->metrics.items[CPU].flags & METRIC_ESTIMATED);
    assert_true(has_note(profile, "thinned"));
    profile_free(profile);
}

TEST(refuses_what_has_no_times)
{
    struct profile *profile = two_phases(1);
    assert_false(time_cut_apply(profile, (struct time_bounds){ "4s" }, "alloc_bytes", &error));
    assert_non_null(strstr(error.message, "--metric cpu"));
    assert_true(time_cut_apply(profile, (struct time_bounds){ "1h" }, "alloc_bytes", &error));
    profile->events.count = 3;
    assert_false(time_cut_apply(profile, (struct time_bounds){ "4s" }, NULL, &error));
    profile_free(profile);
}

static char folder[32];

static void save_window(int64_t start, uint32_t recorder, const char *frames, int64_t live_bytes)
{
    struct profile *window = begin(start);
    facts_set_number(window, FACT_WINDOW, UNIT_COUNT, start / 10 + 1);
    run(window, frames, 0, 10, 1);
    builder_add_to_sample(window, sample_of(window, "main;grow"), ALLOCATED, 100);
    builder_add_to_sample(window, sample_of(window, "main;grow"), LIVE, live_bytes);
    char *path = window_files_path(folder, NOON + start * SECOND, recorder);
    assert_true(builder_finish(window, &error) && store_save(window, path, &error));
    free(path);
    profile_free(window);
}

/* Three windows, a gap of ten seconds, and one of a new recorder. */
static void fill_folder(void)
{
    strcpy(folder, "/tmp/chiri-time-XXXXXX");
    assert_non_null(mkdtemp(folder));
    save_window(0, 7, "main;first", 10);
    save_window(10, 7, "main;second", 20);
    save_window(20, 7, "main;third", 30);
    save_window(40, 8, "main;fourth", 5);
}

static void remove_folder(void)
{
    window_file_list files = { 0 };
    window_files_list(folder, &files, &error);
    VECTOR_EACH(&files, file)
        unlink(file->path);
    window_files_free(&files);
    assert_int_equal(rmdir(folder), 0);
}

static struct profile *sum_of(const char *since, const char *until, bool skips_events)
{
    struct profile *sum = window_sum_load(
        folder, &(struct window_request){ { since, until }, NULL, skips_events }, &error);
    assert_true(sum && profile_validate(sum, &error));
    return sum;
}

TEST(sums_windows_on_one_timeline_and_takes_the_last_levels)
{
    fill_folder();
    struct profile *sum = sum_of(NULL, NULL, false);
    assert_int_equal(profile_total(sum, CPU), 40 * SECOND);
    assert_int_equal(profile_total(sum, ALLOCATED), 400);
    assert_int_equal(profile_total(sum, LIVE), 5);
    assert_int_equal(facts_number(sum, FACT_WALL, 0), 50 * SECOND);
    assert_int_equal(facts_number(sum, FACT_USER, 0), 40 * SECOND);
    assert_int_equal(sum->events.items[30].time_ns, 41 * SECOND);
    assert_int_equal(sum->notes.count, 0);
    profile_free(sum);
    save_window(42, 9, "main;beside", 1000);
    sum = sum_of(NULL, NULL, true);
    assert_int_equal(profile_total(sum, LIVE), 1005);
    assert_int_equal(profile_total(sum, CPU), 50 * SECOND);
    profile_free(sum);
    remove_folder();
}

TEST(thins_a_long_timeline_and_keeps_its_total)
{
    fill_folder();
    struct profile *sum =
        window_sum_load(folder, &(struct window_request){ .most_events = 4 }, &error);
    assert_non_null(sum);
    assert_int_equal(sum->events.count, 8);
    VECTOR_EACH(&sum->events, event)
        assert_int_equal(event->value, 5 * SECOND);
    assert_int_equal(profile_total(sum, CPU), 40 * SECOND);
    profile_free(sum);
    remove_folder();
}

TEST(cuts_the_windows_at_the_ends_of_a_range)
{
    fill_folder();
    struct profile *sum = sum_of("42s", "23s", true);
    assert_int_equal(value_of(sum, "main;first", CPU), 2 * SECOND);
    assert_int_equal(value_of(sum, "main;second", CPU), 10 * SECOND);
    assert_int_equal(value_of(sum, "main;third", CPU), 7 * SECOND);
    assert_int_equal(profile_total(sum, ALLOCATED), 200);
    assert_int_equal(profile_total(sum, LIVE), 30);
    assert_true(has_note(sum, "whole ones: 20.0 s"));
    profile_free(sum);
    assert_null(window_sum_load(folder, &(struct window_request){ { "18s", "12s" } }, &error));
    assert_non_null(strstr(error.message, "nothing was recorded"));
    remove_folder();
}

TEST(reports_a_damaged_window_only_if_it_is_in_the_range)
{
    fill_folder();
    char *path = window_files_path(folder, NOON, 7);
    assert_int_equal(truncate(path, 20), 0);
    free(path);
    struct profile *sum = sum_of(NULL, NULL, true);
    assert_int_equal(profile_total(sum, CPU), 30 * SECOND);
    assert_true(has_note(sum, "1 window is left out"));
    profile_free(sum);
    sum = sum_of("30s", NULL, true);
    assert_int_equal(sum->notes.count, 0);
    profile_free(sum);
    remove_folder();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_spans_and_clock_times),
        cmocka_unit_test(refuses_other_times_and_empty_ranges),
        cmocka_unit_test(cuts_a_profile_exactly),
        cmocka_unit_test(says_that_a_thinned_timeline_gives_an_estimate),
        cmocka_unit_test(refuses_what_has_no_times),
        cmocka_unit_test(sums_windows_on_one_timeline_and_takes_the_last_levels),
        cmocka_unit_test(thins_a_long_timeline_and_keeps_its_total),
        cmocka_unit_test(cuts_the_windows_at_the_ends_of_a_range),
        cmocka_unit_test(reports_a_damaged_window_only_if_it_is_in_the_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
