/* Random profiles go out through each writer and come back through detection and the reader. */
#include <jansson.h>

#include "support/unit.h"
#include "tool/formats/format.h"
#include "tool/formats/gzip.h"
#include "tool/formats/load.h"
#include "tool/model/builder.h"
#include "tool/model/validate.h"
#include "tool/util/units.h"
#include "tool/util/word_map.h"

enum { ROUNDS = 150 };

static const char *const names[] = {
    "main",
    "Array#each",
    "block in <main>",
    "#<Class:A>#b",
    "std::vector<int>::at(long) const",
    "</script>",
    "=cmd()",
    "\"quoted\"",
    "back\\slash",
    "ends in 12",
    "(3) three",
    "\u65e5\u672c",
    "[gc]",
    "fn=x",
    "events: 1",
    "\"frames\":{",
};

enum kept {
    KEEPS_CALLERS = 1,
    KEEPS_LINES = 2,
    KEEPS_INLINING = 4,
    KEEPS_THREADS = 8,
    KEEPS_LABELS = 16,
};

static frame_id random_frame(struct profile *profile, uint64_t *seed, bool is_root)
{
    size_t which = random_below(seed, COUNT_OF(names));
    struct module module = { .name = builder_string(profile, "app") };
    struct function function = { .name = builder_string(profile, names[which]) };
    function.module = builder_module(profile, module);
    function.file = builder_format(profile, "src/%zu.c", which % 3);
    struct frame frame = { builder_function(profile, function), function.file };
    frame.line = random_below(seed, 4);
    frame.is_inlined = !is_root && random_below(seed, 4) == 0;
    return builder_frame(profile, frame);
}

static struct profile *random_profile(uint64_t *seed)
{
    struct profile *profile = builder_create();
    builder_metric(profile, "cpu", UNIT_NANOSECONDS, 0);
    builder_metric(profile, "alloc_bytes", UNIT_BYTES, 0);
    int64_t time_ns = 0;
    for (size_t left = 1 + random_below(seed, 40); left > 0; left--) {
        struct sample sample = { .stack = random_below(seed, profile->stacks.count) };
        for (size_t more = 1 + random_below(seed, 3); more > 0; more--)
            sample.stack =
                builder_stack(profile, sample.stack, random_frame(profile, seed, !sample.stack));
        sample.thread = builder_thread(profile, (struct thread){ .tid = random_below(seed, 3) });
        string_id value = builder_string(profile, names[random_below(seed, 3)]);
        if (random_below(seed, 2))
            sample.labels = builder_labels(profile, 0, builder_string(profile, "op"), value);
        uint32_t index = builder_sample(profile, sample);
        int64_t cpu_ns = 1 + (int64_t)random_below(seed, 1000000);
        builder_add_to_sample(profile, index, 0, cpu_ns);
        builder_add_to_sample(profile, index, 1,
                              1 + (int64_t)random_below(seed, UINT64_C(1) << 53));
        time_ns += cpu_ns;
        if (random_below(seed, 4))
            VECTOR_PUSH(&profile->events, (struct event){ time_ns, cpu_ns, index });
    }
    assert_true(builder_finish(profile, &(struct error){ 0 }));
    return profile;
}

static uint64_t hash_text(const struct profile *profile, string_id id)
{
    return hash_bytes(profile_string(profile, id), strlen(profile_string(profile, id)));
}

/* Sums the metric by a hash of what the format must keep of each sample. */
static struct word_map sums_of(const struct profile *profile, size_t metric, unsigned kept)
{
    struct word_map sums = { 0 };
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sample sample = profile->samples.items[i];
        uint64_t hash = kept & KEEPS_THREADS ? profile->threads.items[sample.thread].tid : 0;
        if (kept & KEEPS_LABELS)
            hash += hash_text(profile, profile_label(profile, sample.labels, "op"));
        for (stack_id id = sample.stack; id;
             id = kept & KEEPS_CALLERS ? profile->stacks.items[id].parent : 0) {
            const struct frame *frame = profile_leaf(profile, id);
            hash = hash_combine(hash, hash_text(profile, profile_leaf_function(profile, id)->name));
            if (kept & KEEPS_LINES)
                hash = hash_combine(hash, hash_text(profile, frame->file) + frame->line);
            if (kept & KEEPS_INLINING)
                hash = hash_combine(hash, frame->is_inlined);
        }
        *word_map_at(&sums, hash) += profile_sample_values(profile, i)[metric];
    }
    return sums;
}

static void assert_round_trips(const char *format, unsigned kept)
{
    uint64_t seed = 7;
    for (int round = 0; round < ROUNDS; round++) {
        struct profile *before = random_profile(&seed);
        struct export_options options = { .metric = round % 2, .with_lines = kept & KEEPS_LINES };
        struct buffer bytes = { 0 };
        struct error error = { 0 };
        format_named(format)->write(before, &options, &bytes);
        struct profile *after = load_bytes(bytes.bytes, bytes.size, NULL, &error);
        assert_string_equal(error.message, "");
        assert_true(profile_validate(after, &error));
        assert_int_equal(after->notes.count, 0);
        if (strcmp(format, "folded") != 0)
            assert_string_equal(
                profile_string(after, after->metrics.items[after->default_metric].unit),
                round % 2 ? UNIT_BYTES : UNIT_NANOSECONDS);

        struct word_map expected = sums_of(before, options.metric, kept);
        struct word_map found = sums_of(after, after->default_metric, kept);
        assert_int_equal(found.entries.count, expected.entries.count);
        VECTOR_EACH(&expected.entries, entry)
            assert_int_equal(*word_map_at(&found, entry->key), entry->value);
        word_map_free(&found);
        word_map_free(&expected);
        profile_free(after);
        profile_free(before);
        buffer_free(&bytes);
    }
}

TEST(folded_keeps_stacks)
{
    assert_round_trips("folded", KEEPS_CALLERS);
}

TEST(pprof_keeps_stacks_lines_inlining_threads_and_labels)
{
    assert_round_trips("pprof",
                       KEEPS_CALLERS | KEEPS_LINES | KEEPS_INLINING | KEEPS_THREADS | KEEPS_LABELS);
}

TEST(speedscope_keeps_stacks_and_lines)
{
    assert_round_trips("speedscope", KEEPS_CALLERS | KEEPS_LINES);
}

TEST(firefox_keeps_stacks_lines_and_threads)
{
    assert_round_trips("firefox", KEEPS_CALLERS | KEEPS_LINES | KEEPS_THREADS);
}

TEST(callgrind_keeps_own_costs_by_line)
{
    assert_round_trips("callgrind", KEEPS_LINES);
}

static void assert_read_or_explained(const struct buffer *bytes, size_t size)
{
    struct error error = { 0 };
    struct profile *profile = load_bytes(bytes->bytes, size, NULL, &error);
    assert_true(profile ? profile_validate(profile, &error) : error.message[0] != '\0');
    profile_free(profile);
}

TEST(damage_gives_a_valid_profile_or_a_message)
{
    static const char *const formats[] = { "folded", "pprof", "speedscope", "callgrind" };
    uint64_t seed = 11;
    for (size_t round = 0; round < ROUNDS; round++) {
        struct profile *profile = random_profile(&seed);
        struct buffer bytes = { 0 };
        format_named(formats[round % COUNT_OF(formats)])
            ->write(profile, &(struct export_options){ 0 }, &bytes);
        if (gzip_detect(bytes.bytes, bytes.size)) {
            struct buffer packed = bytes;
            bytes = (struct buffer){ 0 };
            assert_true(
                gzip_expand(packed.bytes, packed.size, SIZE_MAX, &bytes, &(struct error){ 0 }));
            buffer_free(&packed);
        }
        for (int hit = 0; hit < 10; hit++) {
            assert_read_or_explained(&bytes, random_below(&seed, bytes.size));
            size_t place = random_below(&seed, bytes.size);
            bytes.bytes[place] = (char)random_below(&seed, 256);
            assert_read_or_explained(&bytes, bytes.size);
        }
        buffer_free(&bytes);
        profile_free(profile);
    }
}

static json_t *export_firefox(const struct profile *profile, uint32_t metric)
{
    struct buffer text = { 0 };
    firefox_write(profile, &(struct export_options){ .metric = metric }, &text);
    json_t *root = json_loads(text.bytes, 0, NULL);
    assert_non_null(root);
    buffer_free(&text);
    return root;
}

TEST(firefox_weights_add_up_even_where_events_cover_only_a_part)
{
    uint64_t seed = 13;
    for (int round = 0; round < ROUNDS; round++) {
        struct profile *profile = random_profile(&seed);
        json_t *root = export_firefox(profile, 0);
        const json_t *threads = json_object_get(root, "threads");
        int64_t total_ns = 0;
        for (size_t i = 0; i < json_array_size(threads); i++) {
            const json_t *samples = json_object_get(json_array_get(threads, i), "samples");
            const json_t *weights = json_object_get(samples, "weight");
            const json_t *times = json_object_get(samples, "time");
            for (size_t j = 0; j < json_array_size(weights); j++) {
                total_ns += __builtin_llround(json_number_value(json_array_get(weights, j)) * 1e6);
                assert_true(j == 0 || json_number_value(json_array_get(times, j - 1)) <=
                                          json_number_value(json_array_get(times, j)));
            }
        }
        assert_int_equal(total_ns, profile_total(profile, 0));
        json_decref(root);
        profile_free(profile);
    }
}

TEST(firefox_has_markers_and_memory_as_changes)
{
    struct profile *profile = builder_create();
    builder_metric(profile, "cpu", UNIT_NANOSECONDS, 0);
    string_id heap = builder_string(profile, "heap");
    string_id bytes = builder_string(profile, UNIT_BYTES);
    VECTOR_PUSH(&profile->markers,
                (struct marker){ 2500000, 0, builder_string(profile, "loaded") });
    VECTOR_PUSH(&profile->points, (struct point){ 1000000, 500, 0, heap, bytes });
    VECTOR_PUSH(&profile->points, (struct point){ 2000000, 300, 0, heap, bytes });
    json_t *root = export_firefox(profile, 0);
    double marker_ms = 0;
    int name_index = -1;
    const char *name = "";
    int changes[2] = { 0 };
    assert_int_equal(json_unpack(root, "{s:[{s:{s:[F],s:[i]},s:[s]}],s:[{s:{s:[ii]}}]}", "threads",
                                 "markers", "startTime", &marker_ms, "name", &name_index,
                                 "stringArray", &name, "counters", "samples", "count", &changes[0],
                                 &changes[1]),
                     0);
    assert_true(marker_ms == 2.5);
    assert_int_equal(name_index, 0);
    assert_string_equal(name, "loaded");
    assert_true(changes[0] == 500 && changes[1] == -200);
    json_decref(root);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folded_keeps_stacks),
        cmocka_unit_test(pprof_keeps_stacks_lines_inlining_threads_and_labels),
        cmocka_unit_test(speedscope_keeps_stacks_and_lines),
        cmocka_unit_test(callgrind_keeps_own_costs_by_line),
        cmocka_unit_test(damage_gives_a_valid_profile_or_a_message),
        cmocka_unit_test(firefox_keeps_stacks_lines_and_threads),
        cmocka_unit_test(firefox_weights_add_up_even_where_events_cover_only_a_part),
        cmocka_unit_test(firefox_has_markers_and_memory_as_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
