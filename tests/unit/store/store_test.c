#include "tool/store/store.h"

#include <zlib.h>

#include "support/sketch.h"
#include "support/unit.h"
#include "tool/model/facts.h"
#include "tool/model/language.h"
#include "tool/model/schema.h"
#include "tool/model/validate.h"
#include "tool/store/blocks.h"
#include "tool/util/file.h"

enum { HEADER_BYTES = 12, MAJOR_OFFSET = 8, MINOR_OFFSET = 10 };

static struct error error;

/* NULL if the bytes are refused. Whatever is accepted must be a valid profile. */
static struct profile *read_bytes(const void *bytes, size_t size)
{
    struct profile *profile = builder_create();
    if (store_read(bytes, size, profile, &error) && builder_finish(profile, &error)) {
        assert_true(profile_validate(profile, &error));
        return profile;
    }
    profile_free(profile);
    return NULL;
}

static const char *warning_of(const struct profile *profile)
{
    VECTOR_EACH(&profile->notes, note) {
        if (note->level == NOTE_WARNING)
            return profile_string(profile, note->text);
    }
    return "";
}

static void assert_same_text(struct buffer texts[2])
{
    assert_int_equal(texts[0].size, texts[1].size);
    assert_memory_equal(buffer_string(&texts[0]), buffer_string(&texts[1]), texts[0].size);
    buffer_free(&texts[0]);
    buffer_free(&texts[1]);
}

static void assert_holds(const struct buffer *file, const struct profile *expected)
{
    struct profile *read = read_bytes(file->bytes, file->size);
    assert_non_null(read);
    struct buffer texts[2] = { { 0 } };
    sketch_describe(expected, &texts[0]);
    sketch_describe(read, &texts[1]);
    assert_same_text(texts);
    profile_free(read);
}

TEST(random_profiles_come_back_field_for_field)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct profile *profile = sketch_random(seed, seed ? seed - 1 : 3000);
        assert_true(profile_validate(profile, &error));
        struct buffer file = { 0 };
        store_encode(profile, &file);
        assert_holds(&file, profile);
        buffer_free(&file);
        profile_free(profile);
    }
}

TEST(a_timeline_of_many_blocks_comes_back)
{
    struct profile *profile = sketch_random(1, 5);
    for (int64_t i = 0; i < 150000; i++)
        VECTOR_PUSH(&profile->events, (struct event){ NS_PER_SECOND + i * 7, i % 11, i % 5 });
    struct buffer file = { 0 };
    store_encode(profile, &file);
    assert_holds(&file, profile);
    buffer_free(&file);
    profile_free(profile);
}

/* The file is sketch_random(10, 12), as the first release wrote it. */
TEST(a_file_of_version_1_0_stays_readable)
{
    struct buffer file = { 0 };
    assert_true(file_read("tests/samples/version-1.0.chiri", SIZE_MAX, &file, &error));
    struct profile *profile = sketch_random(10, 12);
    assert_holds(&file, profile);
    profile_free(profile);
    buffer_free(&file);
}

static labels_id add_label(struct profile *profile, labels_id rest, const char *key,
                           const char *value)
{
    string_id name = builder_string(profile, key);
    return builder_labels(profile, rest, name, builder_string(profile, value));
}

/* All that 1.1 added. Two requests repeat a query, and wait for a lock that Python code holds. */
static struct profile *sample_of_version_1_1(void)
{
    struct profile *profile = builder_create();
    builder_metric(profile, "wall", "nanoseconds", 0);
    builder_metric(profile, "live_bytes", "bytes", METRIC_LEVEL);
    facts_set_number(profile, FACT_HOLDERS, "count", 1);
    process_id shop =
        builder_process(profile, (struct process){ 100, builder_string(profile, "shop") });
    thread_id server =
        builder_thread(profile, (struct thread){ shop, 101, builder_string(profile, "server") });
    thread_id loader =
        builder_thread(profile, (struct thread){ shop, 102, builder_string(profile, "loader") });
    labels_id request = add_label(profile, 0, LABEL_SPAN, "Orders#index");
    labels_id query = add_label(profile, request, LABEL_SPAN, "SELECT ?");

    struct function reload = { .name = builder_string(profile, "reload"),
                               .kind = FUNCTION_INTERPRETED,
                               .flags = LANGUAGE_PYTHON << FUNCTION_LANGUAGE_SHIFT };
    struct frame frame = { .function = builder_function(profile, reload),
                           .category = CATEGORY_INTERPRETED };
    struct sample holding = { .stack = builder_stack(profile, 0, builder_frame(profile, frame)),
                              .thread = loader };
    struct sample waiting = { .stack =
                                  sketch_stack(profile, "main;Orders#index:7;[waiting for lock]"),
                              .thread = server,
                              .labels = add_label(profile, request, LABEL_STATE, STATE_LOCK),
                              .holder = holding.stack,
                              .holder_thread = loader };
    builder_add_to_sample(profile, builder_sample(profile, waiting), 0, 30 * NS_PER_MS);
    builder_add_to_sample(profile, builder_sample(profile, holding), 1, 4096);

    string_id name = builder_string(profile, "SELECT ?");
    VECTOR_PUSH(&profile->spans, (struct span){ -NS_PER_MS, 51 * NS_PER_MS, server, request });
    VECTOR_PUSH(&profile->span_totals,
                (struct span_total){ server, request, 2, 100 * NS_PER_MS, 51 * NS_PER_MS });
    VECTOR_PUSH(&profile->span_totals,
                (struct span_total){ server, query, 12, 24 * NS_PER_MS, 2 * NS_PER_MS });
    VECTOR_PUSH(&profile->span_repeats,
                (struct span_repeat){ 0, server, request, name, 2, 12, 7, 24 * NS_PER_MS });
    VECTOR_PUSH(&profile->span_repeats,
                (struct span_repeat){ 1, server, request, name, 1, 7, 7, 14 * NS_PER_MS });
    VECTOR_PUSH(&profile->span_sites,
                (struct span_site){ sketch_stack(profile, "main;Orders#index:9"), query, 12 });
    assert_true(builder_finish(profile, &error));
    return profile;
}

TEST(a_file_of_version_1_1_stays_readable)
{
    struct buffer file = { 0 };
    assert_true(file_read("tests/samples/version-1.1.chiri", SIZE_MAX, &file, &error));
    struct profile *profile = sample_of_version_1_1();
    assert_holds(&file, profile);
    profile_free(profile);
    buffer_free(&file);
}

/* Returns how many samples were read; each is the original's, and the damage was reported. */
static size_t check_damaged(const struct profile *original, const void *bytes, size_t size,
                            const char *words)
{
    struct profile *read = read_bytes(bytes, size);
    assert_non_null(strstr(read ? warning_of(read) : error.message, words));
    if (!read)
        return 0;
    size_t count = read->samples.count;
    struct buffer texts[2] = { { 0 } };
    sketch_describe_sample(original, count - 1, &texts[0]);
    sketch_describe_sample(read, count - 1, &texts[1]);
    assert_same_text(texts);
    profile_free(read);
    return count;
}

TEST(a_file_cut_at_any_byte_gives_the_samples_before_the_cut_and_says_so)
{
    struct profile *profile = sketch_random(3, 60);
    struct buffer file = { 0 };
    store_encode(profile, &file);
    size_t count = 0;
    for (size_t size = 2; size < file.size; size++) {
        size_t now = check_damaged(profile, file.bytes, size, "ends early");
        assert_true(now >= count);
        count = now;
        if (size == file.size / 2)
            assert_true(count >= profile->samples.count / 4);
    }
    assert_int_equal(count, profile->samples.count);
    buffer_free(&file);
    profile_free(profile);
}

TEST(a_flipped_bit_in_any_block_is_reported_as_corruption)
{
    struct profile *profile = sketch_random(4, 40);
    struct buffer file = { 0 };
    store_encode(profile, &file);
    for (size_t i = HEADER_BYTES; i < file.size; i++) {
        file.bytes[i] ^= (char)(1 << i % 8);
        check_damaged(profile, file.bytes, file.size, "is corrupt at byte");
        file.bytes[i] ^= (char)(1 << i % 8);
    }
    buffer_free(&file);
    profile_free(profile);
}

static struct buffer file_of_block(const void *contents, size_t size)
{
    struct buffer file = { 0 };
    blocks_add_header(&file);
    blocks_add(&file, NULL, contents, size);
    return file;
}

/* Written by hand from docs/file-format.md: one sample of 300 on the stack "f". */
static const uint8_t by_hand[] = {
    SCHEMA_STRINGS,
    2,
    4,
    'n',
    0,
    'f',
    0,
    SCHEMA_METRICS,
    1,
    3,
    0,
    1,
    0,
    SCHEMA_FUNCTIONS,
    1,
    8,
    3,
    1,
    1,
    1,
    1,
    0,
    0,
    0,
    SCHEMA_FRAMES,
    1,
    7,
    0,
    1,
    0,
    0,
    0,
    0,
    /* a column of a later version: */ 9,
    /* a table of a later version: */ 50,
    1,
    2,
    7,
    7,
    SCHEMA_STACKS,
    1,
    2,
    1,
    0,
    SCHEMA_SAMPLES,
    1,
    5,
    0,
    1,
    1,
    0xac,
    0x02,
    RUN_END,
    0,
    0,
};

TEST(a_newer_minor_version_is_read_without_its_additions)
{
    struct buffer file = file_of_block(by_hand, sizeof by_hand);
    file.bytes[MINOR_OFFSET]++;
    struct profile *profile = read_bytes(file.bytes, file.size);
    assert_non_null(profile);
    char *names = sketch_names(profile, profile->samples.items[0].stack);
    assert_string_equal(names, "f");
    assert_int_equal(profile_total(profile, 0), 300);
    assert_non_null(strstr(warning_of(profile), "which is newer"));
    free(names);
    profile_free(profile);

    file.bytes[MAJOR_OFFSET]++;
    assert_null(read_bytes(file.bytes, file.size));
    assert_non_null(strstr(error.message, "upgrade chiri"));
    buffer_free(&file);
}

TEST(no_contents_behind_a_right_checksum_make_an_invalid_profile)
{
    size_t refused = 0;
    for (size_t i = 0; i < sizeof by_hand; i++) {
        for (unsigned byte = 0; byte <= UINT8_MAX; byte += byte < 20 ? 1 : 47) {
            uint8_t contents[sizeof by_hand];
            memcpy(contents, by_hand, sizeof contents);
            contents[i] = byte;
            struct buffer file = file_of_block(contents, sizeof contents);
            struct profile *profile = read_bytes(file.bytes, file.size);
            refused += !profile;
            profile_free(profile);
            buffer_free(&file);
        }
    }
    assert_true(refused > sizeof by_hand);
}

TEST(a_block_past_the_limit_is_refused_unread)
{
    uint32_t header[] = { 0, STORE_MOST_BLOCK_BYTES + 1, 0, 0 };
    header[3] = crc32(0, (const uint8_t *)header, 3 * sizeof *header);
    struct buffer file = { 0 };
    blocks_add_header(&file);
    buffer_add(&file, header, sizeof header);
    assert_null(read_bytes(file.bytes, file.size));
    assert_non_null(strstr(error.message, "limit of 4.00 GiB"));
    buffer_free(&file);
}

TEST(a_second_profile_appended_to_a_file_is_not_dropped_silently)
{
    struct profile *profile = sketch_random(5, 3);
    struct buffer file = { 0 };
    store_encode(profile, &file);
    store_encode(profile, &file);
    assert_int_equal(check_damaged(profile, file.bytes, file.size, "chiri merge"), 3);
    buffer_free(&file);
    profile_free(profile);
}

TEST(the_validator_names_what_is_wrong)
{
    struct profile *profile = sketch_random(6, 10);
    profile->stacks.items[2].parent = 2;
    assert_false(profile_validate(profile, &error));
    assert_string_equal(error.message, "stacks[2].parent is out of range");
    profile->stacks.items[2].parent = 0;
    profile->stacks.items[2].depth = 9;
    assert_false(profile_validate(profile, &error));
    assert_string_equal(error.message, "stacks[2] has the wrong depth or category");
    profile->events.items[1].sample = profile->samples.count;
    assert_false(profile_validate(profile, &error));
    assert_string_equal(error.message, "events[1].sample is out of range");
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_profiles_come_back_field_for_field),
        cmocka_unit_test(a_timeline_of_many_blocks_comes_back),
        cmocka_unit_test(a_file_of_version_1_0_stays_readable),
        cmocka_unit_test(a_file_of_version_1_1_stays_readable),
        cmocka_unit_test(a_file_cut_at_any_byte_gives_the_samples_before_the_cut_and_says_so),
        cmocka_unit_test(a_flipped_bit_in_any_block_is_reported_as_corruption),
        cmocka_unit_test(a_newer_minor_version_is_read_without_its_additions),
        cmocka_unit_test(no_contents_behind_a_right_checksum_make_an_invalid_profile),
        cmocka_unit_test(a_block_past_the_limit_is_refused_unread),
        cmocka_unit_test(a_second_profile_appended_to_a_file_is_not_dropped_silently),
        cmocka_unit_test(the_validator_names_what_is_wrong),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
