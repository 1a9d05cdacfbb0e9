/* What is written to a spool comes out of finalize, whatever the caps and however many write. */
#include <pthread.h>

#include "common/spool/writer.h"
#include "support/unit.h"
#include "tool/decode/finalize.h"
#include "tool/decode/folder.h"
#include "tool/model/builder.h"
#include "tool/model/facts.h"
#include "tool/model/validate.h"

enum { WRITERS = 4, NAMES = 50, SAMPLE_NS = 1000000, DEPTH = 3 };

struct fixture {
    char folder[PATH_MAX];
    struct recording *recording;
    struct spool_header *spool;
    int64_t samples_each;
};

static void open_fixture(struct fixture *fixture, uint64_t spool_bytes, uint64_t timeline_bytes)
{
    struct recording_settings settings = recording_default_settings();
    settings.spool_bytes = spool_bytes;
    settings.timeline_bytes = timeline_bytes;
    int failure;
    fixture->recording =
        recording_create(&settings, "/spool_test.chiri", fixture->folder, &failure);
    assert_non_null(fixture->recording);
    fixture->spool = spool_create(fixture->recording, fixture->folder,
                                  &(struct spool_origin){ .pid = 1, .program = "test" });
    assert_non_null(fixture->spool);

    struct spool_writer writer;
    writer_open(&writer, fixture->spool, &settings);
    for (uint32_t number = 1; number <= NAMES; number++) {
        char letter = (char)('A' + number);
        writer_add(&writer, RECORD_NAME, &(struct name_record){ number },
                   sizeof(struct name_record), &letter, 1);
    }
}

/* Every writer makes the same stacks in the same order, so that they race for each node. */
static void *write_samples(void *argument)
{
    struct fixture *fixture = argument;
    struct stack_memo *memo = memory_allocate(1, sizeof *memo);
    struct spool_writer writer;
    writer_open(&writer, fixture->spool, &fixture->recording->settings);
    writer_describe_thread(&writer, writer.thread, "writer");
    uint64_t seed = 1;
    for (int64_t i = 0; i < fixture->samples_each; i++) {
        frame_word frames[DEPTH];
        for (size_t depth = 0; depth < DEPTH; depth++)
            frames[depth] = frame_make(FRAME_NAMED, 1 + random_below(&seed, depth ? 4 : NAMES));
        writer_sample(&writer, (struct sample_record){
                                   .time_ns = fixture->recording->start_ns + i * SAMPLE_NS,
                                   .value = SAMPLE_NS,
                                   .count = 1,
                                   .stack = tree_stack(fixture->spool, memo, frames, sizeof *frames,
                                                       DEPTH) });
    }
    free(memo);
    return NULL;
}

static struct profile *record(uint64_t spool_bytes, uint64_t timeline_bytes, int64_t samples_each,
                              uint64_t *used_bytes)
{
    struct fixture fixture = { .samples_each = samples_each };
    open_fixture(&fixture, spool_bytes, timeline_bytes);
    pthread_t threads[WRITERS];
    for (size_t i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, write_samples, &fixture), 0);
    for (size_t i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);

    struct profile *profile = builder_create();
    struct error error;
    assert_true(finalize_folder(fixture.folder, fixture.recording, profile, NULL, &error));
    assert_true(profile_validate(profile, &error));
    *used_bytes = fixture.spool->used;
    spool_close(fixture.spool);
    recording_leave(fixture.recording);
    folder_remove(fixture.folder);
    return profile;
}

TEST(racing_writers_lose_nothing_and_share_their_stacks)
{
    enum { SAMPLES = 20000 };
    uint64_t used_bytes;
    struct profile *profile = record(1 << 30, 1 << 30, SAMPLES, &used_bytes);
    assert_int_equal(profile_total(profile, 0), (int64_t)WRITERS * SAMPLES * SAMPLE_NS);
    assert_int_equal(profile->events.count, WRITERS * SAMPLES);
    assert_int_equal(profile->stacks.count, 1 + NAMES * (1 + 4 + 4 * 4));
    assert_int_equal(profile->samples.count, WRITERS * NAMES * 4 * 4);
    assert_int_equal(profile->notes.count, 0);
    profile_free(profile);
}

TEST(an_hour_of_samples_keeps_its_totals_and_a_coarser_timeline)
{
    enum { SAMPLES = 3600000 / WRITERS, TIMELINE_BYTES = 4 << 20 };
    uint64_t used_bytes;
    struct profile *profile = record(1 << 30, TIMELINE_BYTES, SAMPLES, &used_bytes);
    int64_t total_ns = (int64_t)WRITERS * SAMPLES * SAMPLE_NS;
    assert_int_equal(profile_total(profile, 0), total_ns);
    assert_int_equal(profile_total(profile, 1), WRITERS * SAMPLES);
    assert_in_range(used_bytes, 0, TIMELINE_BYTES + (1 << 20));

    int64_t timeline_ns = 0;
    VECTOR_EACH(&profile->events, event)
        timeline_ns += event->value;
    assert_in_range(timeline_ns, total_ns / 100 * 99, total_ns);
    assert_int_equal(profile->notes.count, 1);
    profile_free(profile);
}

TEST(a_full_spool_counts_its_losses_and_keeps_its_totals)
{
    enum { SAMPLES = 5000 };
    uint64_t used_bytes;
    struct profile *profile = record(1 << 16, 1 << 30, SAMPLES, &used_bytes);
    int64_t lost = facts_number(profile, FACT_LOST_SAMPLES, 0);
    assert_in_range(lost, 1, WRITERS * SAMPLES - 1);
    assert_int_equal(profile_total(profile, 0), (int64_t)WRITERS * SAMPLES * SAMPLE_NS);
    assert_int_equal(profile_total(profile, 1), WRITERS * SAMPLES);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(racing_writers_lose_nothing_and_share_their_stacks),
        cmocka_unit_test(an_hour_of_samples_keeps_its_totals_and_a_coarser_timeline),
        cmocka_unit_test(a_full_spool_counts_its_losses_and_keeps_its_totals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
