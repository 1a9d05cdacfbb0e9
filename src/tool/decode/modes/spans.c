/* Reads spans, and gives the samples of a span that was renamed its last name. */
#include "common/spool/spans.h"

#include "common/base/clock.h"
#include "tool/decode/span_labels.h"
#include "tool/decode/thread_profile.h"
#include "tool/model/builder.h"
#include "tool/model/spans.h"

enum {
    /* Fibers interleave their spans, so the search goes a little to either side. */
    NEIGHBOURS = 32,
    /* A wait is written when a later look finds it over. */
    LATEST_LOOK_PERIODS = 16,
    /* A span's times and its label are not set in the same instant. */
    LABELLING_NS = 200 * 1000,
    MOST_RENAMINGS_OF_ONE = 4,
};

struct renaming {
    int64_t from_ns;
    int64_t until_ns;
    labels_id old_labels;
    labels_id new_labels;
};

typedef VECTOR(struct renaming) renamings; /* of one thread, by until_ns */

struct state {
    VECTOR(renamings) of_threads;
    struct word_map index_of_task; /* plus one */
    struct word_map is_old;        /* by set of labels */
    struct word_map labels_of_path;
};

static struct state *state_of(struct finalize *finalize)
{
    if (!finalize->states[READER_SPANS])
        finalize->states[READER_SPANS] = memory_allocate(1, sizeof(struct state));
    return finalize->states[READER_SPANS];
}

static labels_id labels_of_path(struct image *image, uint32_t number)
{
    string_id path = image_name(image, number);
    uint64_t *labels = word_map_at(&state_of(image->finalize)->labels_of_path, path);
    if (!*labels)
        *labels = span_labels_of_path(image->finalize->profile, path);
    return (labels_id)*labels;
}

/* A thread's waits may be in another spool than its spans. */
static uint64_t task_of(struct image *image, uint32_t thread)
{
    thread_id id = image_thread(image, thread);
    return word_pair(image->header.pid, image->finalize->profile->threads.items[id].tid);
}

static void read_renaming(struct image *image, uint32_t thread, uint32_t type, struct cursor record)
{
    struct span_renamed_record renamed;
    if (type != RECORD_SPAN_RENAMED || !cursor_read(&record, &renamed, sizeof renamed))
        return;
    struct renaming renaming = { renamed.from_ns, renamed.until_ns,
                                 labels_of_path(image, renamed.old_path),
                                 labels_of_path(image, renamed.new_path) };
    struct state *state = state_of(image->finalize);
    uint64_t *index = word_map_at(&state->index_of_task, task_of(image, thread));
    if (!*index)
        *index = VECTOR_PUSH(&state->of_threads, (renamings){ 0 }) + 1;
    VECTOR_PUSH(&state->of_threads.items[*index - 1], renaming);
    *word_map_at(&state->is_old, renaming.old_labels) = true;
}

static uint64_t distance_ns(const struct renaming *renaming, int64_t time_ns)
{
    if (time_ns < renaming->from_ns)
        return (uint64_t)renaming->from_ns - (uint64_t)time_ns;
    return time_ns > renaming->until_ns ? (uint64_t)time_ns - (uint64_t)renaming->until_ns : 0;
}

static const struct renaming *find_nearest(const renamings *list, labels_id old_labels,
                                           int64_t time_ns, uint64_t slack_ns)
{
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (list->items[middle].until_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    const struct renaming *nearest = NULL;
    for (size_t i = low - LESSER(low, NEIGHBOURS); i < LESSER(low + NEIGHBOURS, list->count); i++) {
        uint64_t distance = distance_ns(&list->items[i], time_ns);
        if (list->items[i].old_labels == old_labels &&
            (nearest ? distance < slack_ns : distance <= slack_ns)) {
            nearest = &list->items[i];
            slack_ns = distance;
        }
    }
    return nearest;
}

static labels_id renamed(struct image *image, uint32_t thread, labels_id labels, int64_t time_ns,
                         uint64_t slack_ns)
{
    struct profile *profile = image->finalize->profile;
    const struct state *state = state_of(image->finalize);
    const uint64_t *index = word_map_find(&state->index_of_task, task_of(image, thread));
    labels_id base = index ? labels : 0;
    for (int count = 0; base && count < MOST_RENAMINGS_OF_ONE;) {
        const struct renaming *renaming =
            word_map_find(&state->is_old, base)
                ? find_nearest(&state->of_threads.items[*index - 1], base, time_ns, slack_ns)
                : NULL;
        if (renaming) {
            base = labels = span_labels_rebase(profile, labels, base, renaming->new_labels);
            count++;
        } else {
            base = profile->labels.items[base].rest;
        }
    }
    return labels;
}

static string_id name_of_path(struct image *image, uint32_t number)
{
    return spans_name(image->finalize->profile, labels_of_path(image, number));
}

static void read_span(struct image *image, struct cursor record)
{
    struct profile *profile = image->finalize->profile;
    struct span_record fixed;
    int64_t end_ns;
    if (!cursor_read(&record, &fixed, sizeof fixed) || fixed.duration_ns < 0 ||
        __builtin_add_overflow(fixed.time_ns, fixed.duration_ns, &end_ns)) {
        image->finalize->damaged_items++;
        return;
    }
    if (!thread_profile_includes(image, fixed.labels))
        return;
    /* It may have begun in an earlier window. */
    struct span span = { GREATER(image_profile_time(image, end_ns), 0) - fixed.duration_ns,
                         fixed.duration_ns, image_thread(image, fixed.thread),
                         image_labels(image, fixed.labels) };
    span_id id = VECTOR_PUSH(&profile->spans, span);
    struct span_repeat_record inner;
    while (cursor_left(&record) >= sizeof inner && cursor_read(&record, &inner, sizeof inner))
        VECTOR_PUSH(&profile->span_repeats,
                    (struct span_repeat){ .span = id,
                                          .thread = span.thread,
                                          .labels = span.labels,
                                          .name = name_of_path(image, inner.path),
                                          .outer_count = 1,
                                          .count = inner.count,
                                          .most = inner.count,
                                          .total_ns = GREATER(inner.total_ns, 0) });
}

static void read_record(struct image *image, uint32_t thread, uint32_t type, struct cursor record)
{
    if (type == RECORD_SPAN)
        read_span(image, record);
    else
        read_renaming(image, thread, type, record);
}

/* A tally has the highest since it was made, which may be that of an earlier profile. */
static int64_t max_of(const struct measurement *tally, int64_t mean)
{
    return tally->values[SPAN_MAX] ? GREATER(tally->totals[SPAN_MAX], mean) : mean;
}

static void read_total(struct image *image, const struct measurement *tally)
{
    struct span_total total = { .thread = image_thread(image, tally->thread),
                                .labels = image_labels(image, tally->labels),
                                .count = tally->values[SPAN_COUNT],
                                .total_ns = tally->values[SPAN_TOTAL_NS] };
    total.max_ns = max_of(tally, spans_mean_ns(&total));
    VECTOR_PUSH(&image->finalize->profile->span_totals, total);
}

static void read_repeat(struct image *image, const struct measurement *tally)
{
    struct spool_node node;
    struct cursor cursor = image_cursor_at(image, tally->stack);
    cursor_read(&cursor, &node, sizeof node);
    struct span_repeat repeat = { .thread = image_thread(image, tally->thread),
                                  .labels = image_labels(image, tally->labels),
                                  .name = name_of_path(image, (uint32_t)node.frame),
                                  .outer_count = GREATER(tally->values[SPAN_OUTER_COUNT], 1),
                                  .count = tally->values[SPAN_COUNT],
                                  .total_ns = tally->values[SPAN_TOTAL_NS] };
    repeat.most = max_of(tally, repeat.count / repeat.outer_count);
    VECTOR_PUSH(&image->finalize->profile->span_repeats, repeat);
}

static void read_site(struct image *image, const struct measurement *tally)
{
    struct span_site site = { .stack = image_stack(image, tally->stack, tally->time_ns),
                              .labels = image_labels(image, tally->labels),
                              .count = tally->values[SPAN_COUNT] };
    VECTOR_PUSH(&image->finalize->profile->span_sites, site);
}

static void rename_sample(struct image *image, struct measurement *sample)
{
    int64_t wait_ns = sample->meter == METER_WALL ? GREATER(sample->values[TALLY_VALUE], 0) : 0;
    uint64_t period_ns = (uint64_t)image->finalize->recording->settings.period_ns;
    /* CPU time without a sample of its own is written later, with an earlier sample's labels. */
    uint64_t slack_ns = wait_ns ? (uint64_t)wait_ns + period_ns * LATEST_LOOK_PERIODS
                        : sample->values[TALLY_SAMPLES] ? LABELLING_NS
                                                        : NS_PER_SECOND;
    sample->renamed_labels =
        renamed(image, sample->thread, image_labels(image, sample->labels),
                (int64_t)((uint64_t)sample->time_ns - (uint64_t)wait_ns / 2), slack_ns);
}

static bool read_measurement(struct image *image, struct measurement *measurement)
{
    static void (*const readers[METER_COUNT])(struct image *, const struct measurement *) = {
        [METER_SPANS] = read_total,
        [METER_SPAN_REPEATS] = read_repeat,
        [METER_SPAN_SITES] = read_site,
    };
    if (!readers[measurement->meter]) {
        if (!measurement->is_tally && measurement->labels && image->finalize->states[READER_SPANS])
            rename_sample(image, measurement);
        return false;
    }
    if (measurement->totals && measurement->values[SPAN_COUNT] > 0 &&
        measurement->values[SPAN_TOTAL_NS] >= 0)
        readers[measurement->meter](image, measurement);
    return true;
}

static void finish(struct finalize *finalize)
{
    spans_compact(finalize->profile);
    struct state *state = state_of(finalize);
    VECTOR_EACH(&state->of_threads, list)
        VECTOR_FREE(list);
    VECTOR_FREE(&state->of_threads);
    word_map_free(&state->index_of_task);
    word_map_free(&state->is_old);
    word_map_free(&state->labels_of_path);
    free(state);
}

static const struct reader spans_reader = {
    .id = READER_SPANS,
    .read_record = read_record,
    .read_measurement = read_measurement,
    .finish = finish,
};
REGISTRY_ADD(chiri_readers, spans_reader);
