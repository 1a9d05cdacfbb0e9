#include "tool/analysis/selection.h"

#include <inttypes.h>
#include <string.h>

#include "support/sketch.h"
#include "support/unit.h"
#include "tool/model/validate.h"
#include "tool/util/units.h"

static struct error error;

static struct profile *profile_of(const char *first, const char *second, uint32_t second_flags)
{
    struct profile *profile = builder_create();
    builder_metric(profile, first, UNIT_NANOSECONDS, 0);
    builder_metric(profile, second, UNIT_COUNT, second_flags);
    return profile;
}

static struct selection with_filter(enum filter_kind kind, const char *pattern)
{
    struct selection selection = { 0 };
    VECTOR_PUSH(&selection.filters, (struct filter){ kind, pattern });
    return selection;
}

/* `expected` is the selected samples, each as "STACK FIRST SECOND,". Frees the filters. */
static void assert_selects(const struct profile *source, struct selection selection,
                           const char *expected)
{
    struct profile *profile = selection_derive(source, &selection, &error);
    assert_non_null(profile);
    assert_true(profile_validate(profile, &error));
    struct buffer text = { 0 };
    for (size_t i = 0; i < profile->samples.count; i++) {
        char *names = sketch_names(profile, profile->samples.items[i].stack);
        const int64_t *values = profile_sample_values(profile, i);
        buffer_format(&text, "%s %" PRId64 " %" PRId64 ",", names, values[0], values[1]);
        free(names);
    }
    assert_string_equal(buffer_string(&text), expected);
    buffer_free(&text);
    profile_free(profile);
    VECTOR_FREE(&selection.filters);
}

TEST(plumbing_is_hidden_only_above_a_ruby_frame)
{
    struct profile *profile = profile_of("cpu", "samples", 0);
    sketch_sample(profile, "main;~vm_exec;A#run;~vm_call;sort_by;~rb_yield;A#key;~vm_send;memcpy",
                  1, 1);
    sketch_sample(profile, "main;~vm_exec;A#run;~vm_call", 2, 1);
    sketch_sample(profile, "main;~vm_exec;A#run;[gc];mark;[kernel]", 4, 1);
    sketch_sample(profile, "main;~vm_exec", 8, 1);
    assert_selects(profile, (struct selection){ 0 },
                   "main;A#run;sort_by;A#key;vm_send;memcpy 1 1,main;A#run;vm_call 2 1,"
                   "main;A#run;[gc];mark;[kernel] 4 1,main;vm_exec 8 1,");
    assert_selects(profile, (struct selection){ .frames = FRAMES_OF_LANGUAGE + LANGUAGE_RUBY },
                   "A#run;A#key 1 1,A#run 2 1,A#run;[gc] 4 1,[not in Ruby] 8 1,");
    assert_selects(
        profile, (struct selection){ .frames = FRAMES_NATIVE },
        "main;vm_exec;vm_call;sort_by;rb_yield;vm_send;memcpy 1 1,main;vm_exec;vm_call 2 1,"
        "main;vm_exec;[gc];mark;[kernel] 4 1,main;vm_exec 8 1,");
    assert_selects(profile, with_filter(FILTER_FOCUS, "rb_yield"),
                   "main;A#run;sort_by;A#key;vm_send;memcpy 1 1,");
    profile_free(profile);
}

TEST(memory_is_charged_to_the_caller_of_allocators_but_time_is_not)
{
    struct profile *profile = profile_of("cpu", "alloc_count", 0);
    sketch_sample(profile, "main;&xmalloc;on_pressure;&new;&malloc", 5, 3);
    sketch_sample(profile, "&malloc", 0, 1);
    assert_selects(
        profile, (struct selection){ 0 },
        "main;xmalloc;on_pressure;new;malloc 5 0,main;xmalloc;on_pressure 0 3,malloc 0 1,");
    assert_selects(profile, (struct selection){ .keeps_allocators = true },
                   "main;xmalloc;on_pressure;new;malloc 5 3,malloc 0 1,");
    profile_free(profile);
}

TEST(a_hidden_function_gives_its_caller_its_time_but_not_its_calls)
{
    struct profile *profile = profile_of("time", "calls", METRIC_COUNTS_CALLS);
    sketch_sample(profile, "A#run", 1, 1);
    sketch_sample(profile, "A#run;A#each", 2, 10);
    sketch_sample(profile, "A#run;A#each;A#work", 4, 100);
    assert_selects(profile, with_filter(FILTER_HIDE, "each"), "A#run 3 1,A#run;A#work 4 100,");
    assert_selects(profile, with_filter(FILTER_HIDE, "."), "[hidden] 7 0,");
    profile_free(profile);
}

TEST(a_pattern_that_is_a_name_stands_for_itself)
{
    struct profile *profile = profile_of("cpu", "samples", 0);
    sketch_sample(profile, "read;[kernel]", 1, 1);
    sketch_sample(profile, "Array#[]", 2, 1);
    sketch_sample(profile, "worker12", 4, 1);
    assert_selects(profile, with_filter(FILTER_FOCUS, "[kernel]"), "read;[kernel] 1 1,");
    assert_selects(profile, with_filter(FILTER_FOCUS, "Array#[]"), "Array#[] 2 1,");
    assert_selects(profile, with_filter(FILTER_IGNORE, "(?i)^READ$|r\\d+$"), "Array#[] 2 1,");
    profile_free(profile);
}

TEST(a_label_must_match_as_a_whole)
{
    struct profile *profile = profile_of("cpu", "samples", 0);
    sketch_labelled(profile, "a", "op", "add", 1, 1);
    sketch_labelled(profile, "b", "op", "addi", 2, 1);
    sketch_sample(profile, "c", 4, 1);
    assert_selects(profile, with_filter(FILTER_LABEL, "op=add"), "a 1 1,");
    assert_selects(profile, with_filter(FILTER_LABEL, "op=add.*"), "a 1 1,b 2 1,");
    assert_selects(profile, with_filter(FILTER_LABEL, "op="), "c 4 1,");
    profile_free(profile);
}

TEST(a_number_selects_a_thread_by_id_and_not_by_name)
{
    struct profile *profile = profile_of("cpu", "samples", 0);
    static const char *const names[] = { "worker-12", "io" };
    for (uint32_t i = 0; i < 2; i++) {
        thread_id thread = builder_thread(
            profile, (struct thread){ 0, 11 + i, builder_string(profile, names[i]) });
        uint32_t sample =
            builder_sample(profile, (struct sample){ sketch_stack(profile, "f"), thread });
        builder_add_to_sample(profile, sample, 0, 1 + i);
    }
    assert_selects(profile, with_filter(FILTER_THREAD, "12"), "f 2 0,");
    assert_selects(profile, with_filter(FILTER_THREAD, "work"), "f 1 0,");
    profile_free(profile);
}

static int64_t selected_total(uint64_t seed, struct selection selection, size_t *events)
{
    struct profile *profile = selection_consume(sketch_random(seed, 50), &selection, &error);
    assert_non_null(profile);
    assert_true(profile_validate(profile, &error));
    int64_t total = profile_total(profile, profile->default_metric);
    *events += profile->events.count;
    assert_string_equal(profile_string(profile, profile->notes.items[0].text), "a hint");
    profile_free(profile);
    VECTOR_FREE(&selection.filters);
    return total;
}

TEST(focus_and_ignore_split_a_profile_and_hiding_loses_nothing)
{
    for (uint64_t seed = 0; seed < 50; seed++) {
        size_t events[3] = { 0 };
        int64_t whole =
            selected_total(seed, (struct selection){ .frames = FRAMES_ALL }, &events[0]);
        assert_int_equal(selected_total(seed, (struct selection){ .frames = seed % 3 }, &events[0]),
                         whole);
        assert_int_equal(selected_total(seed, with_filter(FILTER_HIDE, "f[12]"), &events[1]),
                         whole);
        assert_int_equal(selected_total(seed, with_filter(FILTER_FOCUS, "f3"), &events[2]) +
                             selected_total(seed, with_filter(FILTER_IGNORE, "f3"), &events[2]),
                         whole);
        assert_int_equal(events[1], events[2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plumbing_is_hidden_only_above_a_ruby_frame),
        cmocka_unit_test(memory_is_charged_to_the_caller_of_allocators_but_time_is_not),
        cmocka_unit_test(a_hidden_function_gives_its_caller_its_time_but_not_its_calls),
        cmocka_unit_test(a_pattern_that_is_a_name_stands_for_itself),
        cmocka_unit_test(a_label_must_match_as_a_whole),
        cmocka_unit_test(a_number_selects_a_thread_by_id_and_not_by_name),
        cmocka_unit_test(focus_and_ignore_split_a_profile_and_hiding_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
