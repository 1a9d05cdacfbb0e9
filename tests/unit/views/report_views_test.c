/* What the reports and the summary say for each mode's profile. */
#include <regex.h>
#include <string.h>

#include "support/sketch.h"
#include "support/unit.h"
#include "tool/model/facts.h"
#include "tool/util/units.h"
#include "tool/views/info.h"
#include "tool/views/report.h"
#include "tool/views/summary.h"

#define MS NS_PER_MS
#define MIB (INT64_C(1) << 20)

static char *printed;
static size_t printed_size;

static struct terminal start_printing(size_t columns)
{
    free(printed);
    return (struct terminal){ .stream = open_memstream(&printed, &printed_size),
                              .columns = columns };
}

static void print_report(const struct profile *profile, struct report_options options)
{
    struct terminal terminal = start_printing(0);
    struct error error;
    options.limit = options.limit ? options.limit : REPORT_DEFAULT_LIMIT;
    assert_true(report_print(&terminal, profile, &options, &error));
    fclose(terminal.stream);
}

static void print_summary(const struct profile *profile, const char *path)
{
    FILE *stream = start_printing(0).stream;
    summary_print(stream, profile, path);
    fclose(stream);
}

/* A space in the pattern stands for any number of them. */
static bool was_printed(const char *pattern)
{
    struct buffer loose = { 0 };
    for (; *pattern; pattern++)
        buffer_format(&loose, *pattern == ' ' ? " +" : "%c", *pattern);
    regex_t regex;
    assert_int_equal(regcomp(&regex, buffer_string(&loose), REG_EXTENDED | REG_NEWLINE), 0);
    bool is_found = regexec(&regex, printed, 0, NULL, 0) == 0;
    regfree(&regex);
    buffer_free(&loose);
    return is_found;
}

static void assert_printed(const char *pattern)
{
    if (!was_printed(pattern))
        fail_msg("no /%s/ in:\n%s", pattern, printed);
}

static struct profile *cpu_profile(void)
{
    struct profile *profile = builder_create();
    builder_metric(profile, "cpu", UNIT_NANOSECONDS, 0);
    builder_metric(profile, "samples", UNIT_COUNT, 0);
    return profile;
}

TEST(the_summary_gives_quality_and_a_fix_for_each_flaw)
{
    struct profile *profile = cpu_profile();
    sketch_sample(profile, "main;it's", 1400 * MS, 350);
    sketch_sample(profile, "[truncated];%qsort;compare", 200 * MS, 50);
    sketch_sample(profile, "main;?libc.so+0x10", 400 * MS, 100);
    facts_set_number(profile, FACT_WALL, UNIT_NANOSECONDS, 2500 * MS);
    facts_set_number(profile, FACT_PEAK_RESIDENT, UNIT_BYTES, 3 * MIB);
    facts_set_number(profile, FACT_ASKED_RATE, UNIT_COUNT, 1000);
    facts_set_number(profile, FACT_LOST_SAMPLES, UNIT_COUNT, 20);
    facts_set_text(profile, FACT_SOURCE, "timer");
    print_summary(profile, "my run.chiri");
    assert_printed("2.50 s wall");
    assert_printed("3.00 MiB peak resident");
    assert_printed("500 samples at 250 Hz, 20 lost, 10.0% incomplete stacks, 20.0% unnamed leaves");
    assert_printed("below the 1,000 Hz .*--source perf");
    assert_printed("lost samples .* -F");
    assert_printed("most stop in libc.so");
    assert_printed("unnamed leaves are in libc.so; install");
    assert_printed("1.40 s 70.0% 70.0% 1.40 s 70.0% it's app$");
    assert_printed("chiri annotate 'it'\\\\''s' 'my run.chiri'$");

    builder_note(profile, NOTE_HINT, "libc.so is stripped");
    print_summary(profile, "profile.chiri");
    assert_printed("libc.so is stripped");
    assert_false(was_printed("unnamed leaves are in"));
    profile_free(profile);
}

TEST(kernel_time_is_traced_to_the_functions_that_cause_it)
{
    struct profile *profile = cpu_profile();
    sketch_sample(profile, "main;flush;%fwrite;%write;[kernel]", 600 * MS, 600);
    sketch_sample(profile, "main;touch;[kernel]", 300 * MS, 300);
    sketch_sample(profile, "main", 100 * MS, 100);
    print_report(profile, (struct report_options){ 0 });
    assert_printed("90.0% \\[kernel]\n600 ms 60.0% in write, from flush\n300 ms 30.0% in touch\n");
    sketch_sample(profile, "_start;%interpret;%read;[kernel]", 200 * MS, 200);
    print_report(profile, (struct report_options){ 0 });
    assert_printed("in read$");

    sketch_sample(profile, "accept_the_next_connection;%__libc_accept4;[kernel]", 900 * MS, 900);
    struct terminal narrow = start_printing(80);
    struct error error;
    assert_true(report_print(&narrow, profile, &(struct report_options){ .limit = 1 }, &error));
    fclose(narrow.stream);
    assert_printed("% from accept_the_next_connection\n.* in write, from flush\n");
    profile_free(profile);
}

TEST(a_native_function_is_traced_to_ruby_lines_and_gc_has_its_share)
{
    struct profile *profile = cpu_profile();
    facts_set_text(profile, FACT_RUBY, "3.3.0");
    sketch_sample(profile, "Vm#run:5;Vm#step:12;Frame#pc=;set_ivar", 600 * MS, 600);
    sketch_sample(profile, "Vm#run:7;set_ivar", 150 * MS, 150);
    sketch_sample(profile, "Vm#run:7;[gc];mark", 250 * MS, 250);
    print_report(profile, (struct report_options){ REPORT_PEEK, .peek = "set_ivar" });
    assert_printed(
        "Ruby lines.*\n600 ms 60.0% 80.0% app.rb:12 Vm#step\n150 ms 15.0% 20.0% app.rb:7 Vm#run\n");
    print_report(profile, (struct report_options){ .has_key = true, .key = { BY_CLASS } });
    assert_printed("600 ms 60.0% 60.0% 600 ms 60.0% Frame\n400 ms 40.0% 100.0% 1.00 s 100.0% Vm\n");
    sketch_sample(profile, "Vm#run:9;Array#sort", 1000 * MS, 1000);
    print_report(profile, (struct report_options){ .has_key = true, .key = { BY_LINE } });
    assert_printed("^1.00 s 50.0% 50.0% 1.00 s 50.0% app.rb:9 Vm#run$");
    VECTOR_EACH(&profile->functions, function)
        function->flags |= function->kind == FUNCTION_NATIVE ? FUNCTION_PLUMBING : 0;
    print_summary(profile, "profile.chiri");
    assert_printed("12.5% GC, 0.0% JIT code");
    assert_printed("chiri report --own$");
    assert_printed("^lines 50.0% at app.rb:9, in Array#sort\n 30.0% at app.rb:12, in Frame#pc=\n");
    profile_free(profile);
}

TEST(a_tree_tells_required_files_apart)
{
    struct profile *profile = cpu_profile();
    sketch_sample(profile, "<top (required)>;work", MS, 1);
    profile->functions.items[1].kind = FUNCTION_INTERPRETED;
    print_report(profile, (struct report_options){ .shape = REPORT_TREE });
    assert_printed("<top \\(required\\)> app.c$");
    profile_free(profile);
}

TEST(the_summary_has_own_lines_when_a_standard_library_leads_it)
{
    struct profile *profile = cpu_profile();
    sketch_sample(profile, "main;std::sort;compare", 900 * MS, 900);
    sketch_sample(profile, "main;std::sort", 100 * MS, 100);
    print_summary(profile, "profile.chiri");
    assert_false(was_printed("--own|^lines"));
    sketch_sample(profile, "main;std::sort", 1000 * MS, 1000);
    print_summary(profile, "profile.chiri");
    assert_printed("^lines 55.0% at main, in std::sort\n 45.0% at compare\n");
    assert_printed("chiri report --own$");
    profile_free(profile);
}

TEST(traced_calls_get_the_classic_table_and_calls_on_each_edge)
{
    struct profile *profile = builder_create();
    builder_metric(profile, "time", UNIT_NANOSECONDS, 0);
    builder_metric(profile, "calls", UNIT_COUNT, METRIC_EXACT | METRIC_COUNTS_CALLS);
    facts_set_number(profile, FACT_TRACING_COST, UNIT_NANOSECONDS, 123 * MS);
    sketch_sample(profile, "A#run", 250 * MS, 1);
    sketch_sample(profile, "A#run;A#fib", 50 * MS, 2);
    sketch_sample(profile, "A#run;A#fib;A#fib", 200 * MS, 498);
    sketch_sample(profile, "A#run;A#fib;A#fib;A#fib", 500 * MS, 1000);
    print_report(profile, (struct report_options){ 0 });
    assert_printed("cost of tracing, 123 ms");
    assert_printed("cumulative self self total\n% time seconds seconds calls ms/call ms/call name\n"
                   " 75.00 0.750 0.750 1500 0.500000 0.500000 A#fib \\(recursive)\n"
                   " 25.00 1.000 0.250 1 250.000000 1000.000000 A#run\n");
    print_report(profile, (struct report_options){ REPORT_TREE });
    assert_printed("5.0% 2 A#fib\n700 ms 70.0% 70.0% 1,498 A#fib \\(recursive)\n$");
    print_report(profile, (struct report_options){ REPORT_PEEK, .peek = "fib" });
    assert_printed(
        "callers\n750 ms 75.0% 100.0% 2 A#run app\n700 ms 70.0% 93.3% 1,498 A#fib \\(recursive)");
    profile->default_metric = 1;
    print_report(profile, (struct report_options){ .is_json = true });
    assert_printed("\"A#run\", \"self\": 1, \"total\": 1,");
    profile_free(profile);
}

TEST(objects_are_reported_by_class_with_their_lines)
{
    struct profile *profile = builder_create();
    builder_metric(profile, "objects", UNIT_COUNT, METRIC_ESTIMATED);
    sketch_labelled(profile, "Vm#add:10;Class#new", LABEL_CLASS, "I32", 5000, 0);
    sketch_labelled(profile, "Vm#sub:20;Class#new", LABEL_CLASS, "I32", 3000, 0);
    sketch_labelled(profile, "Vm#add:10;Class#new", LABEL_CLASS, "F32", 2000, 0);
    print_report(profile, (struct report_options){ 0 });
    assert_printed("objects: 10,000 \\(an estimate");
    assert_printed("8,000 80.0% 80.0% I32\n5,000 50.0% app.rb:10 Vm#add\n3,000 30.0% app.rb:20 "
                   "Vm#sub\n2,000 20.0% 100.0% F32\n");
    print_report(profile, (struct report_options){ .is_json = true });
    assert_printed("\"name\": \"I32\", \"self\": 8000, \"total\": 8000");
    profile_free(profile);
}

TEST(the_heap_summary_sets_the_tracked_peak_beside_the_resident_one)
{
    struct profile *profile = builder_create();
    builder_metric(profile, "alloc_bytes", UNIT_BYTES, METRIC_ESTIMATED);
    builder_metric(profile, "peak_bytes", UNIT_BYTES, METRIC_ESTIMATED);
    sketch_sample(profile, "main;grow;&realloc", 500 * MIB, 80 * MIB);
    facts_set_number(profile, FACT_PEAK_RESIDENT, UNIT_BYTES, 104 * MIB);
    print_summary(profile, "profile.chiri");
    assert_printed("500 MiB allocated \\(estimates");
    assert_printed("80.0 MiB tracked, 104 MiB resident: the other 24.0 MiB is");
    assert_printed("100.0% grow app$");
    facts_set_number(profile, FACT_PEAK_RESIDENT, UNIT_BYTES, 30 * MIB);
    print_summary(profile, "profile.chiri");
    assert_printed("50.0 MiB was allocated but not touched");
    profile_free(profile);
}

TEST(the_wall_summary_gives_shares_by_state_and_info_lists_markers)
{
    struct profile *profile = builder_create();
    builder_metric(profile, "wall", UNIT_NANOSECONDS, 0);
    sketch_labelled(profile, "A#poll:3;Kernel#sleep;%ppoll;[sleep]", LABEL_STATE, "sleeping",
                    750 * MS, 0);
    sketch_labelled(profile, "main", LABEL_STATE, "running", 250 * MS, 0);
    VECTOR_PUSH(&profile->markers,
                (struct marker){ 12 * MS, 0, builder_string(profile, "warmed up") });
    print_summary(profile, "profile.chiri");
    assert_printed("75.0% sleeping, 25.0% running");
    assert_printed("\\[sleep]\n750 ms 75.0% in Kernel#sleep, from A#poll\n");
    struct terminal terminal = start_printing(0);
    info_print(&terminal, profile);
    fclose(terminal.stream);
    assert_printed("12.0 ms warmed up");
    profile_free(profile);
}

static void assert_fitted(const char *text, size_t columns, const char *expected)
{
    struct buffer fitted = { 0 };
    terminal_fit(&(struct terminal){ .has_unicode = true }, &fitted, text, columns);
    assert_string_equal(buffer_string(&fitted), expected);
    assert_true(terminal_width(expected) <= columns);
    buffer_free(&fitted);
}

TEST(long_names_lose_template_arguments_then_parameters_then_their_middle)
{
    const char *name = "std::map<int, std::vector<int>>::find(int const&) const";
    assert_fitted(name, 60, name);
    assert_fitted(name, 40, "std::map<…>::find(int const&) const");
    assert_fitted(name, 30, "std::map<…>::find(…) const");
    assert_fitted("Comparable#<=> of something", 13, "Comp…omething");
    assert_fitted("日本語のとても長い名前", 10, "日本…名前");
}

static int forget_printed(void **state)
{
    (void)state;
    free(printed);
    return 0;
}

int main(void)
{
    unsetenv("COLUMNS");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_summary_gives_quality_and_a_fix_for_each_flaw),
        cmocka_unit_test(kernel_time_is_traced_to_the_functions_that_cause_it),
        cmocka_unit_test(a_native_function_is_traced_to_ruby_lines_and_gc_has_its_share),
        cmocka_unit_test(a_tree_tells_required_files_apart),
        cmocka_unit_test(the_summary_has_own_lines_when_a_standard_library_leads_it),
        cmocka_unit_test(traced_calls_get_the_classic_table_and_calls_on_each_edge),
        cmocka_unit_test(objects_are_reported_by_class_with_their_lines),
        cmocka_unit_test(the_heap_summary_sets_the_tracked_peak_beside_the_resident_one),
        cmocka_unit_test(the_wall_summary_gives_shares_by_state_and_info_lists_markers),
        cmocka_unit_test(long_names_lose_template_arguments_then_parameters_then_their_middle),
    };
    return cmocka_run_group_tests(tests, NULL, forget_printed);
}
