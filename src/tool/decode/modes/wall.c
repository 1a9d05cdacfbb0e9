/* -m wall: joins the CPU samples and the waits into one metric, and labels each with its state. */
#include "common/spool/wall.h"

#include "tool/decode/modes/wall_joins.h"
#include "tool/decode/reader.h"
#include "tool/model/builder.h"
#include "tool/model/facts.h"
#include "tool/util/units.h"

enum { VALUE_WALL, VALUE_CPU, VALUE_SAMPLES };

static const struct mode wall_mode = {
    .name = "wall",
    .meter = METER_WALL,
    .combines_with = METER_BIT(METER_CPU) | METER_BIT(METER_HEAP) | METER_BIT(METER_OBJECTS),
    .metrics = { { "wall", UNIT_NANOSECONDS },
                 { "cpu", UNIT_NANOSECONDS },
                 { "samples", UNIT_COUNT } },
};
REGISTRY_ADD(chiri_modes, wall_mode);

static const struct {
    const char *frame;
    const char *state;
} waits[WAIT_KIND_COUNT] = {
    [WAIT_OTHER] = { "[blocked]", "blocked" },
    [WAIT_CPU] = { "[waiting for CPU]", STATE_READY },
    [WAIT_SLEEP] = { "[sleep]", "sleep" },
    [WAIT_IO] = { "[waiting for I/O]", "io" },
    [WAIT_LOCK] = { "[waiting for lock]", STATE_LOCK },
    [WAIT_PARKED] = { "[parked]", "parked" },
    [WAIT_CHILD] = { "[waiting for child]", "child" },
    [WAIT_GVL] = { "[waiting for GVL]", "gvl" },
    [WAIT_GIL] = { "[waiting for GIL]", "gil" },
    [WAIT_GC] = { "[waiting for GC]", "gc" },
    [WAIT_IDLE] = { "[idle]", "idle" },
};

/* These locks sleep as conditions do, and name no owner: Rust's, parking_lot's, Abseil's, and a
 * read-write lock that readers hold. */
static bool is_in_lock(const struct profile *profile, stack_id stack)
{
    enum { MOST_FRAMES = 8 };
    static const char *const parts[] = { "::lock_contended",  "::read_contended",
                                         "::write_contended", "RawMutex::lock_slow",
                                         "Mutex::LockSlow",   "pthread_rwlock_",
                                         "pthread_mutex_" };
    for (size_t depth = 0; stack && depth < MOST_FRAMES; depth++) {
        const char *name = profile_string(profile, profile_leaf_function(profile, stack)->name);
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            if (strstr(name, parts[i]))
                return true;
        }
        stack = profile->stacks.items[stack].parent;
    }
    return false;
}

static bool extend_stack(struct image *image, struct stack_step *step)
{
    struct wait_frame wait;
    if (!wait_frame_read(step->word, &wait))
        return false;
    struct profile *profile = image->finalize->profile;
    const char *name =
        waits[wait.kind == WAIT_PARKED && is_in_lock(profile, step->stack) ? WAIT_LOCK : wait.kind]
            .frame;
    step->stack =
        builder_stack(profile, step->stack, builder_pseudo_frame(profile, name, CATEGORY_WAITING));
    return true;
}

static const char *state_of(const struct profile *profile, stack_id stack)
{
    const char *leaf = profile_string(profile, profile_leaf_function(profile, stack)->name);
    for (size_t kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        if (strcmp(leaf, waits[kind].frame) == 0)
            return waits[kind].state;
    }
    return waits[WAIT_OTHER].state;
}

/* Returns whether the measurement only says where a mutex was held. */
static bool note_join(struct image *image, struct measurement *measurement)
{
    void **joins = &image->finalize->states[READER_WALL];
    *joins = *joins ? *joins : memory_allocate(1, sizeof(struct wall_joins));
    struct spool_node leaf = { 0 };
    struct cursor bytes = image_cursor_at(image, measurement->stack);
    cursor_read(&bytes, &leaf, sizeof leaf);
    if (leaf.frame == frame_make(FRAME_PSEUDO, PSEUDO_HOLDING)) {
        if (!measurement->is_tally)
            wall_joins_add_holding(*joins, image->finalize->profile,
                                   image_thread(image, measurement->thread),
                                   image_stack(image, leaf.parent, measurement->time_ns),
                                   image_profile_time(image, measurement->time_ns));
        return true;
    }
    struct wait_frame wait;
    if (wait_frame_read(leaf.frame, &wait) &&
        (wait.holder || (wait.kind == WAIT_CPU && !leaf.parent)))
        measurement->join = wall_joins_request(*joins, wait);
    return false;
}

static bool read_measurement(struct image *image, struct measurement *measurement)
{
    const struct recording_settings *settings = &image->finalize->recording->settings;
    struct profile *profile = image->finalize->profile;
    int64_t *values = measurement->values;
    if (!(settings->meters & METER_BIT(METER_WALL)) || settings->period_ns <= 0 ||
        (measurement->meter != METER_CPU && measurement->meter != METER_WALL))
        return false;

    if (measurement->meter == METER_WALL && note_join(image, measurement))
        return true;
    const char *state = STATE_RUNNING;
    if (measurement->meter == METER_CPU) {
        values[VALUE_SAMPLES] = values[TALLY_SAMPLES];
        values[VALUE_CPU] = values[TALLY_VALUE];
    } else {
        /* One record of a long wait stands for all the looks that found the thread there. */
        state = state_of(profile, image_stack(image, measurement->stack, measurement->time_ns));
        values[VALUE_SAMPLES] = (values[VALUE_WALL] / (settings->period_ns / 2 + 1) + 1) / 2;
        values[VALUE_CPU] = 0;
    }
    measurement->meter = METER_WALL;
    measurement->label_key = builder_string(profile, LABEL_STATE);
    measurement->label_value = builder_string(profile, state);
    return false;
}

static void finish(struct finalize *finalize)
{
    const struct recording_settings *settings = &finalize->recording->settings;
    if (settings->meters & METER_BIT(METER_WALL))
        facts_set_number(finalize->profile, FACT_HOLDERS, UNIT_COUNT, 1);
    struct wall_joins *joins = finalize->states[READER_WALL];
    if (joins)
        wall_joins_make(joins, finalize->profile, settings->period_ns);
    free(joins);
}

static const struct reader wall_reader = { .id = READER_WALL,
                                           .extend_stack = extend_stack,
                                           .read_measurement = read_measurement,
                                           .finish = finish };
REGISTRY_ADD(chiri_readers, wall_reader);
