/* Heap mode's row, and its reader. */
#include "tool/decode/modes/heap.h"

#include <math.h>

#include "common/spool/heap.h"
#include "tool/model/builder.h"
#include "tool/util/units.h"

enum { ALLOC_BYTES, ALLOC_COUNT, PEAK_BYTES, LIVE_BYTES, LIVE_COUNT, TEMPORARY_COUNT };

static const struct mode heap_mode = {
    .name = "heap",
    .meter = METER_HEAP,
    .combines_with = METER_BIT(METER_CPU) | METER_BIT(METER_OBJECTS),
    .metrics = {
        [ALLOC_BYTES] = { "alloc_bytes", UNIT_BYTES, METRIC_ESTIMATED, METRIC_EXACT },
        [ALLOC_COUNT] = { "alloc_count", UNIT_COUNT, METRIC_ESTIMATED, METRIC_EXACT },
        [PEAK_BYTES] = { "peak_bytes", UNIT_BYTES, METRIC_ESTIMATED, METRIC_EXACT, .is_level = true },
        [LIVE_BYTES] = { "live_bytes", UNIT_BYTES, METRIC_ESTIMATED, METRIC_EXACT, .is_level = true },
        [LIVE_COUNT] = { "live_count", UNIT_COUNT, METRIC_ESTIMATED, METRIC_EXACT, .is_level = true },
        [TEMPORARY_COUNT] = { "temporary_count", UNIT_COUNT, METRIC_ESTIMATED, METRIC_EXACT },
    },
};
REGISTRY_ADD(chiri_modes, heap_mode);

struct share {
    uint32_t sample;
    int64_t bytes;
    int64_t live_bytes;
};

struct image_heap {
    struct heap_totals totals;
    int64_t live_bytes;
    int64_t peak_bytes;
    VECTOR(struct share) peak_shares;
    /* What rounding has left over of each count, for the next tally: totals then stay right. */
    uint64_t fractions[HEAP_VALUE_COUNT];
};

static void add_level(struct image *image, struct heap_level level)
{
    struct profile *profile = image->finalize->profile;
    struct point point = { .time_ns = image_profile_time(image, level.time_ns),
                           .value = GREATER(level.live_bytes, 0),
                           .process = image->process,
                           .name = builder_string(profile, "heap"),
                           .unit = builder_string(profile, UNIT_BYTES) };
    const struct point *last =
        profile->points.count ? &profile->points.items[profile->points.count - 1] : NULL;
    bool is_repeat = last && last->time_ns == point.time_ns && last->value == point.value &&
                     last->process == point.process;
    if (point.time_ns >= 0 && !is_repeat)
        VECTOR_PUSH(&profile->points, point);
}

static void read_totals(struct image *image, struct cursor record)
{
    struct image_heap *heap = memory_allocate(1, sizeof *heap);
    struct cursor totals = image_cursor_at(image, cursor_u32(&record));
    image->finalize->damaged_items += !cursor_read(&totals, &heap->totals, sizeof heap->totals);
    image->states[READER_HEAP] = heap;
    for (size_t i = 0; i < HEAP_VALUE_COUNT; i++)
        heap->fractions[i] = HEAP_COUNT_ONE / 2;
    heap_note_hidden_allocators(image);
}

static void read_record(struct image *image, uint32_t thread, uint32_t type, struct cursor record)
{
    (void)thread;
    if (!(image->finalize->recording->settings.meters & METER_BIT(METER_HEAP)))
        return;
    if (type == RECORD_HEAP_TOTALS && !image->states[READER_HEAP])
        read_totals(image, record);
    struct heap_level level;
    while (type == RECORD_HEAP_LEVELS && cursor_read(&record, &level, sizeof level))
        add_level(image, level);
}

static int64_t whole_count(uint64_t *fraction, int64_t count)
{
    uint64_t sum = *fraction + (uint64_t)GREATER(count, 0);
    *fraction = sum % HEAP_COUNT_ONE;
    return (int64_t)(sum / HEAP_COUNT_ONE);
}

/* A copy of a spool in use may have a free without its allocation. */
static int64_t difference(int64_t allocated, int64_t freed)
{
    int64_t left;
    return !__builtin_sub_overflow(allocated, freed, &left) && left > 0 ? left : 0;
}

static bool read_measurement(struct image *image, struct measurement *measurement)
{
    struct image_heap *heap = image->states[READER_HEAP];
    if (measurement->meter != METER_HEAP)
        return false;
    if (!heap || !measurement->totals) {
        image->finalize->damaged_items++;
        return true;
    }
    const int64_t *tally = measurement->totals;
    const int64_t *changes = measurement->values;
    bool has_levels = image_has_levels(image);
    int64_t live_bytes = difference(tally[HEAP_ALLOCATED_BYTES], tally[HEAP_FREED_BYTES]);
    int64_t live_count = difference(tally[HEAP_ALLOCATED_COUNT], tally[HEAP_FREED_COUNT]);
    struct share share = { .bytes = tally[HEAP_PEAK_NUMBER] >= heap->totals.peak_number
                                        ? GREATER(tally[HEAP_PEAK_BYTES], 0)
                                        : live_bytes,
                           .live_bytes = live_bytes };
    const int64_t metrics[MODE_MAX_METRICS] = {
        [ALLOC_BYTES] = GREATER(changes[HEAP_ALLOCATED_BYTES], 0),
        [ALLOC_COUNT] =
            whole_count(&heap->fractions[HEAP_ALLOCATED_COUNT], changes[HEAP_ALLOCATED_COUNT]),
        [LIVE_BYTES] = has_levels ? live_bytes : 0,
        [LIVE_COUNT] = whole_count(&heap->fractions[HEAP_FREED_COUNT], has_levels ? live_count : 0),
        [TEMPORARY_COUNT] =
            whole_count(&heap->fractions[HEAP_TEMPORARY_COUNT], changes[HEAP_TEMPORARY_COUNT]),
    };
    memcpy(measurement->values, metrics, sizeof metrics);
    share.sample = image_add_measurement(image, measurement);
    if (share.bytes || live_bytes)
        VECTOR_PUSH(&heap->peak_shares, share);
    heap->peak_bytes = (int64_t)((uint64_t)heap->peak_bytes + (uint64_t)share.bytes);
    heap->live_bytes = (int64_t)((uint64_t)heap->live_bytes + (uint64_t)live_bytes);
    return true;
}

/* A process that is idle keeps its spool, and the peak in it. */
static bool is_peak_of_earlier_window(const struct image *image, const struct image_heap *heap)
{
    const struct finalize *finalize = image->finalize;
    int64_t lead_ns = recording_window_lead_ns(&finalize->recording->settings);
    return finalize->window && heap->totals.peak_ns < finalize->window->start_ns - 2 * lead_ns;
}

static void end_image(struct image *image)
{
    struct image_heap *heap = image->states[READER_HEAP];
    /* The agent looks for a peak only when the heap is about to shrink. */
    if (heap && (heap->live_bytes > heap->peak_bytes || is_peak_of_earlier_window(image, heap))) {
        heap->peak_bytes = heap->live_bytes;
        heap->totals.peak_ns = heap->totals.changed_ns;
        VECTOR_EACH(&heap->peak_shares, share)
            share->bytes = share->live_bytes;
    }
    if (!heap || !heap->peak_bytes)
        return;
    /* Each just after the change that led to it. */
    add_level(image, (struct heap_level){ (int64_t)((uint64_t)heap->totals.peak_ns + 1),
                                          heap->peak_bytes });
    add_level(image, (struct heap_level){ (int64_t)((uint64_t)heap->totals.changed_ns + 2),
                                          heap->live_bytes });
}

/* A process that execs, or records several regions, has several images, but one peak. */
static void add_peaks(struct finalize *finalize)
{
    struct word_map highest = { 0 };
    VECTOR_EACH(&finalize->images, image) {
        const struct image_heap *heap = (*image)->states[READER_HEAP];
        uint64_t *peak = heap ? word_map_at(&highest, (*image)->header.pid) : NULL;
        if (peak && (uint64_t)heap->peak_bytes > *peak)
            *peak = heap->peak_bytes;
    }
    VECTOR_EACH(&finalize->images, image) {
        const struct image_heap *heap = (*image)->states[READER_HEAP];
        uint64_t *peak = heap ? word_map_at(&highest, (*image)->header.pid) : NULL;
        if (!peak || !*peak || (uint64_t)heap->peak_bytes != *peak)
            continue;
        *peak = 0;
        VECTOR_EACH(&heap->peak_shares, share)
            builder_add_to_sample(finalize->profile, share->sample,
                                  finalize->metrics[METER_HEAP][PEAK_BYTES], share->bytes);
    }
    word_map_free(&highest);
}

static void note_losses(struct profile *profile, uint64_t missed, uint64_t unfollowed)
{
    if (missed)
        builder_note(profile, NOTE_WARNING,
                     "%s allocations are missing: their spool was full, or they came in a thread's "
                     "last moments or from a handler that had interrupted chiri",
                     units_count((int64_t)missed).text);
    if (unfollowed)
        builder_note(profile, NOTE_WARNING,
                     "%s blocks count as never freed, because the agent got no memory to follow "
                     "them; raise ulimit -v, or sample with a larger --interval",
                     units_count((int64_t)unfollowed).text);
}

/* The highest of many noisy levels is too high, by up to some three deviations. Early samples are
 * dense enough for this not to matter. */
static void note_rough_peak(const struct finalize *finalize)
{
    enum { NOTABLE_PERCENT = 5, DEVIATIONS = 3, DENSE_INTERVALS = 512 };
    const struct recording_settings *settings = &finalize->recording->settings;
    const uint32_t *metrics = finalize->metrics[METER_HEAP];
    double interval = settings->interval ? (double)settings->interval : HEAP_DEFAULT_INTERVAL_BYTES;
    double sampled_bytes = 0;
    double peak = 0;
    struct profile *profile = finalize->profile;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const int64_t *values = profile_sample_values(profile, i);
        peak += (double)values[metrics[PEAK_BYTES]];
        if ((double)values[metrics[ALLOC_BYTES]] < (double)values[metrics[ALLOC_COUNT]] * interval)
            sampled_bytes += (double)values[metrics[ALLOC_BYTES]];
    }
    double error = DEVIATIONS * sqrt(interval * LESSER(peak, sampled_bytes));
    if (!settings->is_exact && error * 100 > peak * NOTABLE_PERCENT &&
        (settings->interval || sampled_bytes > interval * DENSE_INTERVALS))
        builder_note(
            profile, NOTE_HINT,
            "few samples were live at the peak, so it may be up to %s too high; --exact or "
            "a lower --interval settles it",
            units_bytes((int64_t)error).text);
}

static void finish(struct finalize *finalize)
{
    if (!(finalize->recording->settings.meters & METER_BIT(METER_HEAP)))
        return;
    add_peaks(finalize);
    note_rough_peak(finalize);
    heap_flag_wrappers(finalize->profile);
    uint64_t missed = 0;
    uint64_t unfollowed = 0;
    bool lacks_hooks = false;
    VECTOR_EACH(&finalize->images, image) {
        struct image_heap *heap = (*image)->states[READER_HEAP];
        if (!heap)
            continue;
        missed += (uint64_t)heap->totals.missed_blocks;
        unfollowed += (uint64_t)heap->totals.unfollowed_blocks;
        lacks_hooks |= heap->totals.lacks_hooks != 0;
        VECTOR_FREE(&heap->peak_shares);
        free(heap);
    }
    note_losses(finalize->profile, missed, unfollowed);
    if (lacks_hooks)
        builder_note(finalize->profile, NOTE_WARNING,
                     "the agent could not change an allocator's symbol table, so calls that bypass "
                     "malloc and free are not seen: leaks may be missing, or false");
}

static const struct reader heap_reader = {
    .id = READER_HEAP,
    .read_record = read_record,
    .read_measurement = read_measurement,
    .end_image = end_image,
    .finish = finish,
};
REGISTRY_ADD(chiri_readers, heap_reader);
