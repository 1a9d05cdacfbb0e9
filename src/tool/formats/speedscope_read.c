/* speedscope's own files. Each of a file's profiles becomes a thread. */
#include <math.h>
#include <string.h>

#include "tool/formats/import.h"
#include "tool/formats/json.h"
#include "tool/util/units.h"

struct speedscope_reader {
    struct profile *profile;
    VECTOR(frame_id) frames;
    VECTOR(int64_t) open_frames;
    /* Of the profile that is being read. */
    thread_id thread;
    uint32_t metric;
    int64_t factor;
    bool is_timed;
    int64_t clock_ns;
    double carried;
};

bool speedscope_detect(const struct format_input *input)
{
    static const char *const keys[] = { "$schema", "profiles", NULL };
    return json_input_has_key(input, keys);
}

static void read_frames(struct speedscope_reader *reader, const json_t *frames)
{
    struct profile *profile = reader->profile;
    for (size_t i = 0; i < json_array_size(frames); i++) {
        const json_t *item = json_array_get(frames, i);
        struct function function =
            import_function_named(profile, json_member_string(profile, item, "name"));
        function.file = json_member_string(profile, item, "file");
        struct frame frame = { .file = function.file, .line = json_member_line(item, "line") };
        VECTOR_PUSH(&reader->frames, import_frame(profile, function, frame));
    }
}

static bool push(struct speedscope_reader *reader, stack_id *stack, const json_t *index,
                 struct error *error)
{
    if ((uint64_t)json_whole_value(index) >= reader->frames.count)
        return error_set(error, "it names a frame that is not in shared.frames");
    return import_push(reader->profile, stack, reader->frames.items[json_whole_value(index)],
                       error);
}

/* Without a stack, time only passes. */
static bool add_weight(struct speedscope_reader *reader, stack_id stack, const json_t *weight,
                       double since, struct error *error)
{
    int64_t value;
    if (!json_is_number(weight) || json_number_value(weight) < since)
        return error_set(error, "its weight is missing or negative, or it is out of order");
    if (!json_is_integer(weight) || since != 0)
        value = import_round((json_number_value(weight) - since) * (double)reader->factor,
                             &reader->carried);
    else if (__builtin_mul_overflow(json_integer_value(weight), reader->factor, &value))
        value = INT64_MAX;
    if (reader->is_timed && __builtin_add_overflow(reader->clock_ns, value, &reader->clock_ns))
        return error_set(error, "its time is out of range");
    if (!stack || !value)
        return true;
    uint32_t sample = builder_sample(reader->profile, (struct sample){ stack, reader->thread });
    builder_add_to_sample(reader->profile, sample, reader->metric, value);
    if (reader->is_timed) {
        reader->profile->timeline_metric = reader->metric;
        VECTOR_PUSH(&reader->profile->events, (struct event){ reader->clock_ns, value, sample });
    }
    return true;
}

static bool read_sampled(struct speedscope_reader *reader, const json_t *item, struct error *error)
{
    const json_t *samples = json_object_get(item, "samples");
    const json_t *weights = json_object_get(item, "weights");
    if (!json_is_array(samples) || json_array_size(samples) != json_array_size(weights))
        return error_set(error, "it has %zu samples but %zu weights", json_array_size(samples),
                         json_array_size(weights));
    for (size_t i = 0; i < json_array_size(samples); i++) {
        const json_t *frames = json_array_get(samples, i);
        stack_id stack = 0;
        bool is_sound = true;
        for (size_t j = 0; is_sound && j < json_array_size(frames); j++)
            is_sound = push(reader, &stack, json_array_get(frames, j), error);
        stack = stack ? stack : import_no_stack(reader->profile);
        if (!is_sound || !add_weight(reader, stack, json_array_get(weights, i), 0, error))
            return error_prefix(error, "samples[%zu]", i);
    }
    return true;
}

static bool apply_event(struct speedscope_reader *reader, const json_t *event, stack_id *stack,
                        struct error *error)
{
    const json_t *frame = json_object_get(event, "frame");
    if (json_member_is(event, "type", "O")) {
        VECTOR_PUSH(&reader->open_frames, json_whole_value(frame));
        return push(reader, stack, frame, error);
    }
    if (!json_member_is(event, "type", "C"))
        return error_set(error, "its type is neither O nor C");
    if (!reader->open_frames.count ||
        reader->open_frames.items[--reader->open_frames.count] != json_whole_value(frame))
        return error_set(error, "it closes a frame that is not the last one opened");
    *stack = reader->profile->stacks.items[*stack].parent;
    return true;
}

static bool read_evented(struct speedscope_reader *reader, const json_t *item, struct error *error)
{
    const json_t *events = json_object_get(item, "events");
    double since = json_number_value(json_object_get(json_array_get(events, 0), "at"));
    stack_id stack = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        const json_t *at = json_object_get(event, "at");
        if (!add_weight(reader, stack, at, since, error) ||
            !apply_event(reader, event, &stack, error))
            return error_prefix(error, "events[%zu]", i);
        since = json_number_value(at);
    }
    return !stack ||
           error_set(error, "its events end with %zu frames still open", reader->open_frames.count);
}

static bool read_profile(struct speedscope_reader *reader, const json_t *item, size_t index,
                         struct error *error)
{
    struct profile *profile = reader->profile;
    const char *given = json_string_value(json_object_get(item, "unit"));
    const char *unit = import_unit(given ? given : "", &reader->factor);
    reader->is_timed = strcmp(unit, UNIT_NANOSECONDS) == 0;
    if (reader->is_timed)
        reader->metric = builder_metric(profile, "time", unit, 0);
    else if (strcmp(unit, UNIT_BYTES) == 0)
        reader->metric = builder_metric(profile, "bytes", unit, 0);
    else
        reader->metric = builder_metric(profile, "samples", UNIT_COUNT, 0);
    struct thread thread = { .tid = index + 1, .name = json_member_string(profile, item, "name") };
    reader->thread = builder_thread(profile, thread);
    reader->clock_ns = 0;
    reader->carried = 0;
    if (json_member_is(item, "type", "sampled"))
        return read_sampled(reader, item, error);
    if (json_member_is(item, "type", "evented"))
        return read_evented(reader, item, error);
    return error_set(error, "its type is neither sampled nor evented");
}

bool speedscope_read(const struct format_input *input, struct profile *profile, struct error *error)
{
    json_t *root = json_input_parse(input, error);
    if (!root)
        return false;
    struct speedscope_reader reader = { .profile = profile };
    const json_t *profiles = json_object_get(root, "profiles");
    const json_t *frames = json_object_get(json_object_get(root, "shared"), "frames");
    bool is_sound = (json_array_size(profiles) && json_is_array(frames)) ||
                    error_set(error, "it lacks profiles or shared.frames, which speedscope's "
                                     "files have");
    read_frames(&reader, frames);
    for (size_t i = 0; is_sound && i < json_array_size(profiles); i++)
        is_sound = read_profile(&reader, json_array_get(profiles, i), i, error) ||
                   error_prefix(error, "profiles[%zu]", i);
    VECTOR_FREE(&reader.open_frames);
    VECTOR_FREE(&reader.frames);
    json_decref(root);
    return is_sound;
}
