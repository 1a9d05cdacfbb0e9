#include "tool/decode/finalize.h"

#include <errno.h>

#include "common/base/clock.h"
#include "tool/decode/account.h"
#include "tool/decode/image.h"
#include "tool/decode/spool_family.h"
#include "tool/disasm/capture.h"
#include "tool/model/builder.h"

struct decoder {
    struct symbolizer *symbolizer; /* NULL before the first read */
    struct spool_stream stream;
    struct word_map source_hashes;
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
    spool_stream_free(&decoder->stream);
    word_map_free(&decoder->source_hashes);
    free(decoder);
}

struct spool_stream *decoder_stream(struct decoder *decoder)
{
    return &decoder->stream;
}

struct taken_spool {
    struct stream_spool *spool;
    struct spool_copy copy;
    const struct image *image; /* NULL for a spool that could not be read */
};

typedef VECTOR(struct taken_spool) taken_list;

static void decode(struct finalize *finalize, struct taken_spool *taken)
{
    if (taken->copy.header.used)
        taken->image = image_read(finalize, &taken->copy, taken->spool->has_ended);
    spool_copy_free(&taken->copy);
}

/* A window's spools are all copied first, so that it ends at the same time for each. Those of a
 * whole recording may be too large for that. */
static taken_list read_spools(struct spool_stream *stream, struct finalize *finalize,
                              const stream_spool_list *images)
{
    taken_list taken = { 0 };
    if (finalize->window)
        finalize->window->end_ns = clock_now_ns();
    for (size_t i = 0; i < images->count; i++) {
        report(finalize, "reading processes", i, images->count);
        for (struct stream_spool *spool = images->items[i]; spool;) {
            size_t index = VECTOR_PUSH(&taken, (struct taken_spool){ spool });
            spool = spool_stream_take(stream, finalize->folder, spool, &taken.items[index].copy);
            if (!finalize->window)
                decode(finalize, &taken.items[index]);
        }
    }
    if (finalize->window) {
        VECTOR_EACH(&taken, each)
            decode(finalize, each);
    }
    finalize->damaged_items += stream->damaged_items;
    return taken;
}

/* A fork goes by its ancestors' names for generated code. */
static void end_reading(struct spool_stream *stream, const taken_list *taken)
{
    struct word_map is_inherited = { 0 }; /* by first_number */
    for (size_t i = taken->count; i-- > 0;) {
        struct stream_spool *spool = taken->items[i].spool;
        const struct image *image = taken->items[i].image;
        spool->is_needed = image && image->has_names_for_forks &&
                           word_map_find(&is_inherited, spool->header.first_number);
        if (!spool->has_ended || spool->is_needed)
            word_map_at(&is_inherited, spool->header.forked_from);
    }
    word_map_free(&is_inherited);
    spool_stream_end(stream);
}

static bool finish_profile(struct decoder *decoder, struct finalize *finalize, struct error *error)
{
    struct profile *profile = finalize->profile;
    report(finalize, "storing code and lines", 0, 0);
    capture_code(profile, finalize->symbolizer, finalize->window ? CAPTURE_HOT_SPOTS : CAPTURE_ALL);
    if (!builder_finish(profile, error))
        return false;
    account_for_recording(finalize);
    capture_sources(profile, finalize->recording->settings.embeds_source, &decoder->source_hashes);
    if (finalize->window)
        account_for_window(finalize);
    builder_drop_indexes(profile);
    return true;
}

static bool read_profile(struct decoder *decoder, struct finalize *finalize, struct error *error)
{
    stream_spool_list images = { 0 };
    if (!spool_stream_begin(&decoder->stream, finalize->folder, finalize->recording, &images))
        return error_set(error, "cannot read the samples in %s: %s", finalize->folder,
                         strerror(errno));
    if (finalize->window && !finalize->window->is_last)
        spool_stream_find_ended(&images);
    if (decoder->stream.family)
        spool_family_choose(&images, decoder->stream.family);
    if (decoder->symbolizer)
        symbolizer_begin_profile(decoder->symbolizer, finalize->profile);
    else
        decoder->symbolizer = symbolizer_create(finalize->profile);
    finalize->symbolizer = decoder->symbolizer;
    finalize->timeline_meter = METER_COUNT;
    add_metrics(finalize);
    choose_timeline(finalize);
    taken_list taken = read_spools(&decoder->stream, finalize, &images);
    READERS_CALL(finish, finalize);
    end_reading(&decoder->stream, &taken);
    bool is_finished = finish_profile(decoder, finalize, error);
    report(finalize, NULL, 0, 0);

    VECTOR_EACH(&finalize->images, image)
        free(*image);
    VECTOR_FREE(&finalize->images);
    word_map_free(&finalize->image_of_number);
    word_map_free(&finalize->last_image_of_pid);
    word_map_free(&finalize->thread_of_tid);
    for (size_t i = 0; i < COUNT_OF(finalize->binary_of_file); i++)
        word_map_free(&finalize->binary_of_file[i]);
    VECTOR_FREE(&taken);
    VECTOR_FREE(&images);
    return is_finished;
}

bool decoder_read(struct decoder *decoder, const char *folder, const struct recording *recording,
                  struct profile *profile, progress_function *progress, struct error *error)
{
    struct finalize finalize = { .recording = recording,
                                 .folder = folder,
                                 .profile = profile,
                                 .progress = progress,
                                 .is_continued = decoder->symbolizer != NULL };
    return read_profile(decoder, &finalize, error);
}

bool decoder_read_window(struct decoder *decoder, const char *folder,
                         const struct recording *recording, struct window *window,
                         struct profile *profile, struct error *error)
{
    struct finalize finalize = { .recording = recording,
                                 .folder = folder,
                                 .profile = profile,
                                 .window = window,
                                 .is_continued = window->number > 1 };
    return read_profile(decoder, &finalize, error);
}

bool finalize_folder(const char *folder, const struct recording *recording, struct profile *profile,
                     progress_function *progress, struct error *error)
{
    struct decoder *decoder = decoder_create();
    bool is_finished = decoder_read(decoder, folder, recording, profile, progress, error);
    decoder_free(decoder);
    return is_finished;
}
