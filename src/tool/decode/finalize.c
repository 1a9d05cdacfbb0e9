#include "tool/decode/finalize.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "tool/decode/account.h"
#include "tool/decode/image.h"
#include "tool/decode/spool_files.h"
#include "tool/disasm/capture.h"
#include "tool/model/builder.h"

struct decoder {
    struct symbolizer *symbolizer; /* NULL before the first read */
    VECTOR(struct spool_place) places;
    struct word_map place_of_number; /* an index, plus one */
};

static void report(const struct finalize *finalize, const char *stage, size_t done, size_t total)
{
    if (finalize->progress)
        finalize->progress(stage, done, total);
}

static void add_metrics(struct finalize *finalize)
{
    const struct recording_settings *settings = &finalize->recording->settings;
    for (uint32_t i = 0; i < METER_COUNT; i++) {
        const struct mode *mode = mode_of_meter((settings->first_meter + i) % METER_COUNT);
        if (!mode || !(settings->meters & METER_BIT(mode->meter)))
            continue;
        for (size_t m = 0; m < MODE_MAX_METRICS && mode->metrics[m].name; m++) {
            const struct mode_metric *metric = &mode->metrics[m];
            uint32_t flags = settings->is_exact ? metric->exact_flags : metric->flags;
            finalize->metrics[mode->meter][m] =
                builder_metric(finalize->profile, metric->name, metric->unit,
                               flags | (metric->is_level ? METRIC_LEVEL : 0));
        }
    }
}

static void choose_timeline(struct finalize *finalize)
{
    static const enum meter sampled[] = { METER_CPU, METER_WALL, METER_EVENT };
    for (size_t i = 0; i < COUNT_OF(sampled); i++) {
        if (finalize->recording->settings.meters & METER_BIT(sampled[i])) {
            finalize->timeline_meter = sampled[i];
            finalize->profile->timeline_metric = finalize->metrics[sampled[i]][0];
        }
    }
}

struct decoder *decoder_create(void)
{
    return memory_allocate(1, sizeof(struct decoder));
}

void decoder_free(struct decoder *decoder)
{
    symbolizer_free(decoder->symbolizer);
    VECTOR_EACH(&decoder->places, place)
        spool_place_free(place);
    VECTOR_FREE(&decoder->places);
    word_map_free(&decoder->place_of_number);
    free(decoder);
}

static struct spool_place *place_in(struct decoder *decoder, uint32_t number)
{
    uint64_t *index = word_map_at(&decoder->place_of_number, number);
    if (!*index)
        *index = VECTOR_PUSH(&decoder->places, (struct spool_place){ 0 }) + 1;
    return &decoder->places.items[*index - 1];
}

/* A spool that was about to replace another when that was read repeats its levels. */
static bool is_wanted(const struct finalize *finalize, const struct spool_header *header)
{
    const uint64_t *earlier = word_map_find(&finalize->image_of_number, header->replaces);
    return !header->is_discarded &&
           !(header->replaces && earlier &&
             finalize->images.items[*earlier - 1]->header.replaced_by != header->number);
}

/* Returns the number of the spool that has replaced it, or 0. */
static uint32_t read_spool(struct decoder *decoder, struct finalize *finalize, uint32_t number)
{
    int descriptor = spool_files_open(finalize->folder, number);
    if (descriptor < 0) {
        finalize->damaged_items++;
        return 0;
    }
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_RANDOM);
    struct spool_copy copy = { 0 };
    /* One that is empty has not been begun: its process may have died, or counted itself as lost.
     */
    bool is_begun = spool_copy_read_header(descriptor, &copy.header) && copy.header.used &&
                    (copy.header.magic[0] || copy.header.last_chunk);
    bool is_spool = is_begun && spool_copy_is_spool(&copy.header);
    if (is_spool && is_wanted(finalize, &copy.header)) {
        spool_copy_take(&copy, descriptor, place_in(decoder, number));
        image_read(finalize, &copy);
    }
    finalize->damaged_items += copy.damaged_items + (is_begun && !is_spool);
    close(descriptor);
    spool_copy_free(&copy);
    return is_spool ? copy.header.replaced_by : 0;
}

static void read_spools(struct decoder *decoder, struct finalize *finalize, spool_numbers *numbers)
{
    struct word_map is_listed = { 0 };
    VECTOR_EACH(numbers, number)
        *word_map_at(&is_listed, *number) = true;
    for (size_t i = 0; i < numbers->count; i++) {
        report(finalize, "reading processes", i, numbers->count);
        uint32_t next = read_spool(decoder, finalize, numbers->items[i]);
        if (next && !(*word_map_at(&is_listed, next))++)
            VECTOR_PUSH(numbers, next);
    }
    word_map_free(&is_listed);
}

bool decoder_read(struct decoder *decoder, const char *folder, const struct recording *recording,
                  struct profile *profile, progress_function *progress, struct error *error)
{
    spool_numbers numbers = { 0 };
    if (!spool_files_list(folder, recording, &numbers))
        return error_set(error, "cannot read the samples in %s: %s", folder, strerror(errno));
    bool is_continued = decoder->symbolizer != NULL;
    if (is_continued)
        symbolizer_begin_profile(decoder->symbolizer, profile);
    else
        decoder->symbolizer = symbolizer_create(profile);
    struct finalize finalize = {
        .recording = recording,
        .folder = folder,
        .profile = profile,
        .symbolizer = decoder->symbolizer,
        .progress = progress,
        .timeline_meter = METER_COUNT,
        .is_continued = is_continued,
    };
    add_metrics(&finalize);
    choose_timeline(&finalize);
    read_spools(decoder, &finalize, &numbers);
    READERS_CALL(finish, &finalize);
    report(&finalize, "storing code and lines", 0, 0);
    capture_code(profile, finalize.symbolizer);
    bool is_finished = builder_finish(profile, error);
    if (is_finished) {
        account_for_recording(&finalize);
        capture_sources(profile, recording->settings.embeds_source);
        builder_drop_indexes(profile);
    }
    report(&finalize, NULL, 0, 0);

    VECTOR_EACH(&finalize.images, image)
        free(*image);
    VECTOR_FREE(&finalize.images);
    word_map_free(&finalize.image_of_number);
    word_map_free(&finalize.last_image_of_pid);
    VECTOR_FREE(&numbers);
    return is_finished;
}

bool finalize_folder(const char *folder, const struct recording *recording, struct profile *profile,
                     progress_function *progress, struct error *error)
{
    struct decoder *decoder = decoder_create();
    bool is_finished = decoder_read(decoder, folder, recording, profile, progress, error);
    decoder_free(decoder);
    return is_finished;
}
