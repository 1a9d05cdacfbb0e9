/* A decoder gives each sample once, whole and named, while its spool is written and replaced. */
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "common/spool/move.h"
#include "support/unit.h"
#include "tool/decode/finalize.h"
#include "tool/decode/folder.h"
#include "tool/model/builder.h"
#include "tool/model/validate.h"
#include "tool/util/file.h"

enum { SAMPLE_NS = 1000, RACING_SAMPLES = 3000, RACING_READS = 20 };

struct fixture {
    char folder[PATH_MAX];
    struct recording *recording;
    struct spool_header *spool;
    struct spool_writer writer;
    struct decoder *decoder;
    _Atomic uint32_t allowed_samples;
};

static void open_fixture(struct fixture *fixture, uint64_t timeline_bytes)
{
    struct recording_settings settings = recording_default_settings();
    settings.timeline_bytes = timeline_bytes;
    int failure;
    fixture->recording = recording_create(&settings, "/stream.chiri", fixture->folder, &failure);
    assert_non_null(fixture->recording);
    fixture->spool = spool_create(fixture->recording, fixture->folder,
                                  &(struct spool_origin){ .pid = 1, .program = "test" });
    assert_non_null(fixture->spool);
    writer_open(&fixture->writer, fixture->spool, &settings);
    writer_describe_thread(&fixture->writer, 1, "worker");
    fixture->decoder = decoder_create();
}

static void close_fixture(struct fixture *fixture)
{
    decoder_free(fixture->decoder);
    spool_close(fixture->spool);
    recording_leave(fixture->recording);
    folder_remove(fixture->folder);
}

static struct profile *read_next(struct fixture *fixture)
{
    struct profile *profile = builder_create();
    struct error error;
    assert_true(
        decoder_read(fixture->decoder, fixture->folder, fixture->recording, profile, NULL, &error));
    assert_true(profile_validate(profile, &error));
    return profile;
}

static void define(struct spool_writer *writer, uint32_t number, const char *name)
{
    writer_add(writer, RECORD_NAME, &number, sizeof number, name, strlen(name));
}

static void sample(struct fixture *fixture, frame_word frame, int count)
{
    for (int i = 0; i < count; i++)
        writer_sample(&fixture->writer,
                      (struct sample_record){ .time_ns = fixture->recording->start_ns,
                                              .value = SAMPLE_NS,
                                              .count = 1,
                                              .stack = tree_child(fixture->spool, 0, frame) });
}

static int64_t samples_in(const struct profile *profile, const char *prefix)
{
    int64_t count = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        function_id leaf = profile_leaf(profile, profile->samples.items[i].stack)->function;
        const char *name = profile_string(profile, profile->functions.items[leaf].name);
        if (strncmp(name, prefix, strlen(prefix)) == 0)
            count += profile_sample_values(profile, i)[1];
    }
    return count;
}

static void expect_next(struct fixture *fixture, const char *name, int64_t count)
{
    struct profile *profile = read_next(fixture);
    assert_int_equal(samples_in(profile, name), count);
    assert_int_equal(profile_total(profile, 0), count * SAMPLE_NS);
    profile_free(profile);
}

/* With a small timeline, most samples are sums in a tally. */
TEST(each_read_gives_what_is_new)
{
    static const uint64_t timeline_bytes[] = { 1 << 20, 256 };
    for (size_t i = 0; i < COUNT_OF(timeline_bytes); i++) {
        struct fixture fixture = { 0 };
        open_fixture(&fixture, timeline_bytes[i]);
        define(&fixture.writer, 1, "early");
        sample(&fixture, frame_make(FRAME_NAMED, 1), 700);
        expect_next(&fixture, "early", 700);
        expect_next(&fixture, "early", 0);
        sample(&fixture, frame_make(FRAME_NAMED, 1), 5);
        expect_next(&fixture, "early", 5);
        close_fixture(&fixture);
    }
}

/* Each name is defined by another writer, in another part of the spool. */
static void *write_names_and_samples(void *argument)
{
    struct fixture *fixture = argument;
    struct spool_writer other;
    writer_open(&other, fixture->spool, &fixture->recording->settings);
    for (uint32_t number = 1; number <= RACING_SAMPLES; number++) {
        while (number > fixture->allowed_samples)
            usleep(100);
        define(&other, number, "a name that is long enough to fill chunks sooner than samples do");
        sample(fixture, frame_make(FRAME_NAMED, number), 1);
        if (number % 8 == 0)
            usleep(1);
    }
    return NULL;
}

TEST(a_spool_in_use_gives_no_torn_or_unnamed_sample)
{
    struct fixture fixture = { 0 };
    open_fixture(&fixture, 1 << 20);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, write_names_and_samples, &fixture), 0);
    int64_t seen = 0;
    while (seen < RACING_SAMPLES) {
        fixture.allowed_samples = seen + RACING_SAMPLES / RACING_READS;
        struct profile *profile = read_next(&fixture);
        assert_int_equal(samples_in(profile, "a name"), profile_total(profile, 1));
        assert_int_equal(profile->notes.count, 0);
        seen += profile_total(profile, 1);
        profile_free(profile);
        usleep(500);
    }
    pthread_join(thread, NULL);
    assert_int_equal(seen, RACING_SAMPLES);
    expect_next(&fixture, "", 0);
    close_fixture(&fixture);
}

TEST(a_replaced_spool_goes_on_in_the_next_and_can_then_be_deleted)
{
    struct fixture fixture = { 0 };
    open_fixture(&fixture, 1 << 20);
    define(&fixture.writer, 1, "lasting");
    sample(&fixture, frame_make(FRAME_NAMED, 1), 3);

    struct spool_header *next = spool_create_next(fixture.recording, fixture.folder, fixture.spool);
    struct spool_move move;
    assert_true(spool_move_begin(&move, fixture.spool, next));
    spool_move_writer(&move, &fixture.writer);
    spool_move_finish(&move);
    spool_close(fixture.spool);
    fixture.spool = next;

    sample(&fixture, frame_make(FRAME_NAMED, 1), 4);
    struct profile *profile = read_next(&fixture);
    assert_int_equal(samples_in(profile, "lasting"), 7);
    assert_int_equal(profile->samples.count, 1);
    profile_free(profile);

    char *first = memory_format("%s/" SPOOL_FILE_PREFIX "1", fixture.folder);
    assert_int_equal(unlink(first), 0);
    free(first);
    sample(&fixture, frame_make(FRAME_NAMED, 1), 2);
    expect_next(&fixture, "lasting", 2);
    close_fixture(&fixture);
}

static int read_bias(struct dl_phdr_info *program, size_t size, void *bias)
{
    (void)size;
    *(uint64_t *)bias = program->dlpi_addr;
    return 1;
}

TEST(symbols_outlive_a_profile_and_their_file)
{
    struct fixture fixture = { 0 };
    open_fixture(&fixture, 1 << 20);
    struct buffer program = { 0 };
    struct error error;
    char *path = memory_format("%s/program", fixture.folder);
    assert_true(file_read("/proc/self/exe", SIZE_MAX / 2, &program, &error));
    assert_true(file_write(path, program.bytes, program.size, 0, &error));
    buffer_free(&program);
    struct module_record module = { .number = 1, .flags = MODULE_IS_EXECUTABLE };
    dl_iterate_phdr(read_bias, &module.bias);
    writer_add(&fixture.writer, RECORD_MODULE, &module, sizeof module, path, strlen(path) + 1);

    frame_word known = frame_native(1, (uintptr_t)read_bias - module.bias);
    sample(&fixture, known, 1);
    expect_next(&fixture, "read_bias", 1);
    assert_int_equal(unlink(path), 0);
    sample(&fixture, frame_native(1, (uintptr_t)write_names_and_samples - module.bias), 2);
    expect_next(&fixture, "write_names_and_samples", 2);
    sample(&fixture, known, 3);
    expect_next(&fixture, "read_bias", 3);
    free(path);
    close_fixture(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_read_gives_what_is_new),
        cmocka_unit_test(a_spool_in_use_gives_no_torn_or_unnamed_sample),
        cmocka_unit_test(a_replaced_spool_goes_on_in_the_next_and_can_then_be_deleted),
        cmocka_unit_test(symbols_outlive_a_profile_and_their_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
