/* -m wall: joins the CPU samples and the waits into one metric, and labels each with its state. */
#include "common/spool/wall.h"

#include "tool/decode/reader.h"
#include "tool/model/builder.h"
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
    [WAIT_CPU] = { "[waiting for CPU]", "ready" },
    [WAIT_SLEEP] = { "[sleep]", "sleep" },
    [WAIT_IO] = { "[waiting for I/O]", "io" },
    [WAIT_LOCK] = { "[waiting for lock]", "lock" },
    [WAIT_PARKED] = { "[parked]", "parked" },
    [WAIT_CHILD] = { "[waiting for child]", "child" },
    [WAIT_GVL] = { "[waiting for GVL]", "gvl" },
    [WAIT_GC] = { "[waiting for GC]", "gc" },
    [WAIT_IDLE] = { "[idle]", "idle" },
};

static bool extend_stack(struct image *image, struct stack_step *step)
{
    struct wait_frame wait;
    if (!wait_frame_read(step->word, &wait))
        return false;
    struct profile *profile = image->finalize->profile;
    const char *name = waits[wait.kind].frame;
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

static bool read_measurement(struct image *image, struct measurement *measurement)
{
    const struct recording_settings *settings = &image->finalize->recording->settings;
    struct profile *profile = image->finalize->profile;
    int64_t *values = measurement->values;
    if (!(settings->meters & METER_BIT(METER_WALL)) || settings->period_ns <= 0 ||
        (measurement->meter != METER_CPU && measurement->meter != METER_WALL))
        return false;

    if (measurement->meter == METER_WALL && values[VALUE_WALL] == 0)
        return true;
    const char *state = "running";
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

static const struct reader wall_reader = { .id = READER_WALL,
                                           .extend_stack = extend_stack,
                                           .read_measurement = read_measurement };
REGISTRY_ADD(chiri_readers, wall_reader);
