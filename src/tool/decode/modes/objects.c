/* -m objects: its row, and its reader. */
#include "common/spool/objects.h"

#include "tool/decode/reader.h"
#include "tool/model/builder.h"
#include "tool/util/units.h"

enum { OBJECTS, RETAINED_OBJECTS, RETAINED_BYTES };

static const struct mode objects_mode = {
    .name = "objects",
    .meter = METER_OBJECTS,
    .combines_with = METER_BIT(METER_CPU),
    .metrics = {
        [OBJECTS] = { "objects", UNIT_COUNT, METRIC_ESTIMATED, METRIC_EXACT },
        [RETAINED_OBJECTS] = { "retained_objects", UNIT_COUNT, METRIC_ESTIMATED, METRIC_EXACT, .is_level = true },
        [RETAINED_BYTES] = { "retained_bytes", UNIT_BYTES, METRIC_ESTIMATED, METRIC_EXACT, .is_level = true },
    },
};
REGISTRY_ADD(chiri_modes, objects_mode);

struct survivors {
    uint32_t sample;
    int64_t count;
    int64_t bytes;
};

struct image_objects {
    int settlements; /* less those taken back; threads' records come in no order */
    bool has_met_ractor;
    uint64_t unfollowed;
    /* Held back until it is known whether the image ended in an exec. */
    VECTOR(struct survivors) survivors;
};

static bool is_recorded(const struct finalize *finalize)
{
    return finalize->recording->settings.meters & METER_BIT(METER_OBJECTS);
}

static struct image_objects *objects_of(struct image *image)
{
    if (!image->states[READER_OBJECTS])
        image->states[READER_OBJECTS] = memory_allocate(1, sizeof(struct image_objects));
    return image->states[READER_OBJECTS];
}

static void read_record(struct image *image, uint32_t thread, uint32_t type, struct cursor record)
{
    (void)thread, (void)record;
    if (type == RECORD_OBJECTS_SETTLED && is_recorded(image->finalize))
        objects_of(image)->settlements++;
    if (type == RECORD_OBJECTS_MET_RACTOR && is_recorded(image->finalize))
        objects_of(image)->has_met_ractor = true;
    if (type == RECORD_OBJECTS_UNSETTLED && is_recorded(image->finalize))
        objects_of(image)->settlements--;
}

static bool read_measurement(struct image *image, struct measurement *measurement)
{
    if (measurement->meter != METER_OBJECTS || !is_recorded(image->finalize))
        return false;
    struct image_objects *objects = objects_of(image);
    int64_t *values = measurement->values;
    struct survivors survivors = { 0 };
    if (measurement->totals && image_has_levels(image)) {
        survivors.count = GREATER(measurement->totals[OBJECTS_LIVE], 0);
        survivors.bytes = GREATER(measurement->totals[OBJECTS_LIVE_BYTES], 0);
    }
    objects->unfollowed += (uint64_t)values[OBJECTS_UNFOLLOWED];
    values[OBJECTS] = GREATER(values[OBJECTS_MADE], 0);
    values[RETAINED_OBJECTS] = values[RETAINED_BYTES] = 0;
    survivors.sample = image_add_measurement(image, measurement);
    if (survivors.count)
        VECTOR_PUSH(&objects->survivors, survivors);
    return true;
}

static void add_survivors(struct finalize *finalize, const struct image_objects *objects)
{
    const uint32_t *metrics = finalize->metrics[METER_OBJECTS];
    VECTOR_EACH(&objects->survivors, each) {
        builder_add_to_sample(finalize->profile, each->sample, metrics[RETAINED_OBJECTS],
                              each->count);
        builder_add_to_sample(finalize->profile, each->sample, metrics[RETAINED_BYTES],
                              each->bytes);
    }
}

struct losses {
    bool has_objects;
    bool has_met_ractor;
    int64_t unsettled_images;
    uint64_t unfollowed;
};

static void note_losses(struct profile *profile, const struct losses *losses)
{
    if (losses->has_met_ractor)
        builder_note(profile, NOTE_WARNING,
                     "counting objects stopped at the first Ractor, because Ruby before 4.0 cannot "
                     "report them beside Ractors, and what is retained is not known; use Ruby 4.0");
    if (losses->unsettled_images)
        builder_note(profile, NOTE_WARNING,
                     "%s process%s had no last collection, so what is retained there includes "
                     "garbage, and has only the bytes of each object's slot; for true figures, let "
                     "the program end by exit, not exit! or SIGKILL, or call Chiri.stop or "
                     "Chiri.snapshot in that process",
                     units_count(losses->unsettled_images).text,
                     losses->unsettled_images == 1 ? "" : "es");
    if (losses->unfollowed)
        builder_note(profile, NOTE_WARNING,
                     "%s objects count as not retained, because the agent got no memory to follow "
                     "them; raise ulimit -v",
                     units_count((int64_t)losses->unfollowed).text);
    if (!losses->has_objects)
        builder_note(profile, NOTE_WARNING,
                     "no Ruby objects were counted: -m objects is for Ruby programs; for the "
                     "memory of others, use -m heap");
}

static void finish(struct finalize *finalize)
{
    if (!is_recorded(finalize))
        return;
    struct losses losses = { 0 };
    struct word_map executed = { 0 }; /* by pid: whether the next image began with an exec */
    for (size_t i = finalize->images.count; i-- > 0;) {
        const struct image *image = finalize->images.items[i];
        struct image_objects *objects = image->states[READER_OBJECTS];
        uint64_t *next_is_exec = word_map_at(&executed, image->header.pid);
        bool is_replaced = *next_is_exec;
        *next_is_exec = image->header.is_from_start && !image->header.forked_from;
        if (!objects)
            continue;
        losses.has_objects = true;
        losses.has_met_ractor |= objects->has_met_ractor;
        losses.unfollowed += objects->unfollowed;
        bool is_settled = objects->settlements > 0;
        if (is_settled || !(is_replaced || objects->has_met_ractor)) {
            add_survivors(finalize, objects);
            losses.unsettled_images += !is_settled && objects->survivors.count > 0;
        }
        VECTOR_FREE(&objects->survivors);
        free(objects);
    }
    word_map_free(&executed);
    /* Any window may be idle, and none but the last can have had a last collection. */
    if (finalize->window && !finalize->window->is_last) {
        if (losses.unsettled_images)
            builder_note(finalize->profile, NOTE_HINT,
                         "what is retained at the end of a window includes garbage, and has only "
                         "the bytes of each object's slot");
        losses.unsettled_images = 0;
        losses.has_objects = true;
    }
    losses.has_objects |= finalize->is_continued;
    note_losses(finalize->profile, &losses);
}

static const struct reader objects_reader = {
    .id = READER_OBJECTS,
    .read_record = read_record,
    .read_measurement = read_measurement,
    .finish = finish,
};
REGISTRY_ADD(chiri_readers, objects_reader);
