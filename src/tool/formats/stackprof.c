/* StackProf's dumps, in Marshal or JSON. Only those made with `raw: true` have stacks. */
#include <string.h>

#include "tool/formats/import.h"
#include "tool/formats/marshal.h"
#include "tool/model/facts.h"
#include "tool/util/units.h"
#include "tool/util/word_map.h"

struct stackprof_reader {
    struct profile *profile;
    json_t *root;
    struct word_map frames; /* by the file's ids; without lines */
    size_t timed_count;
    int64_t time_ns;
};

static bool is_marshal(const struct format_input *input)
{
    return input->size >= 3 && memcmp(input->bytes, "\4\b{", 3) == 0;
}

bool stackprof_detect(const struct format_input *input)
{
    static const char *const keys[] = { "frames", "gc_samples", "missed_samples", NULL };
    return is_marshal(input) || json_input_has_key(input, keys);
}

static uint64_t id_of_key(const char *key)
{
    return strtoull(key, NULL, 10);
}

static void read_frames(struct stackprof_reader *reader, json_t *frames)
{
    struct profile *profile = reader->profile;
    const char *key;
    json_t *item;
    json_object_foreach(frames, key, item) {
        struct function function = { .kind = FUNCTION_INTERPRETED };
        function.name = json_member_string(profile, item, "name");
        function.first_line = json_member_line(item, "line");
        if (!json_member_is(item, "file", "<cfunc>"))
            function.file = json_member_string(profile, item, "file");
        struct frame frame = { .file = function.file, .category = CATEGORY_INTERPRETED };
        *word_map_at(&reader->frames, id_of_key(key)) = import_frame(profile, function, frame);
    }
}

static frame_id at_line(struct profile *profile, frame_id id, int64_t line)
{
    struct frame frame = profile->frames.items[id];
    if (line <= 0 || line > UINT32_MAX || !frame.file)
        return id;
    frame.line = line;
    return builder_frame(profile, frame);
}

static void add_times(struct stackprof_reader *reader, uint32_t sample, int64_t count)
{
    const json_t *deltas = json_object_get(reader->root, "raw_timestamp_deltas");
    for (; count > 0 && reader->timed_count < json_array_size(deltas); count--) {
        int64_t delta_us = json_whole_value(json_array_get(deltas, reader->timed_count++));
        if (delta_us > 0 && delta_us < (INT64_MAX / 2 - reader->time_ns) / NS_PER_US)
            reader->time_ns += delta_us * NS_PER_US;
        VECTOR_PUSH(&reader->profile->events, (struct event){ reader->time_ns, 1, sample });
    }
}

/* Each stack is its depth, its frames from the root, and a count. */
static bool read_raw(struct stackprof_reader *reader, const json_t *raw, struct error *error)
{
    struct profile *profile = reader->profile;
    const json_t *lines = json_object_get(reader->root, "raw_lines");
    for (size_t at = 0, size = json_array_size(raw); at < size; at++) {
        uint64_t depth = json_whole_value(json_array_get(raw, at));
        if (size - at < 2 || depth > size - at - 2)
            return error_set(error, "raw[%zu] is not the depth of a stack that fits in raw", at);
        stack_id stack = 0;
        for (at++; depth > 0; depth--, at++) {
            const uint64_t *frame =
                word_map_find(&reader->frames, json_whole_value(json_array_get(raw, at)));
            if (!frame)
                return error_set(error, "raw[%zu] names a frame that is not in frames", at);
            int64_t line = json_whole_value(json_array_get(lines, at));
            if (!import_push(profile, &stack, at_line(profile, *frame, line), error))
                return error_prefix(error, "raw[%zu]", at);
        }
        int64_t count = json_whole_value(json_array_get(raw, at));
        if (count < 0)
            return error_set(error, "raw[%zu] is not a count", at);
        uint32_t sample = import_sample(profile, (struct sample){ .stack = stack });
        builder_add_to_sample(profile, sample, 0, count);
        add_times(reader, sample, count);
    }
    return true;
}

static void add_self(struct profile *profile, frame_id frame, int64_t count)
{
    struct sample sample = { .stack = builder_stack(profile, 0, frame) };
    builder_add_to_sample(profile, builder_sample(profile, sample), 0, count);
}

static void read_aggregate(struct stackprof_reader *reader, frame_id frame, const json_t *item)
{
    struct profile *profile = reader->profile;
    int64_t self = json_whole_value(json_object_get(item, "samples"));
    const char *key;
    json_t *value;
    json_object_foreach(json_object_get(item, "lines"), key, value) {
        int64_t count = json_whole_value(json_array_get(value, 1));
        if (count <= 0 || count > self)
            continue;
        add_self(profile, at_line(profile, frame, (int64_t)id_of_key(key)), count);
        self -= count;
    }
    if (self > 0)
        add_self(profile, frame, self);
    json_object_foreach(json_object_get(item, "edges"), key, value) {
        const uint64_t *callee = word_map_find(&reader->frames, id_of_key(key));
        if (!callee)
            continue;
        uint32_t edge = builder_edge(profile, frame, profile->frames.items[*callee].function);
        builder_add_to_edge(profile, edge, 0, GREATER(json_whole_value(value), 0));
    }
}

static void read_facts(const json_t *root, struct profile *profile)
{
    const char *mode = json_string_value(json_object_get(root, "mode"));
    const json_t *missed = json_object_get(root, "missed_samples");
    if (mode)
        facts_set_text(profile, "stackprof_mode", mode);
    if (json_whole_value(missed) >= 0)
        facts_set_number(profile, FACT_LOST_SAMPLES, UNIT_COUNT, json_whole_value(missed));
    int64_t interval = json_whole_value(json_object_get(root, "interval"));
    if (interval <= 0 || interval > INT32_MAX)
        return;
    if (json_member_is(root, "mode", "object"))
        facts_set_number(profile, "objects_per_sample", UNIT_COUNT, interval);
    else
        facts_set_number(profile, "interval_ns", UNIT_NANOSECONDS, interval * NS_PER_US);
}

static bool read_root(struct stackprof_reader *reader, struct error *error)
{
    json_t *frames = json_object_get(reader->root, "frames");
    const json_t *raw = json_object_get(reader->root, "raw");
    if (!json_is_object(frames))
        return error_set(error, "it has no table of frames, so it is not a StackProf dump");
    builder_metric(reader->profile, "samples", UNIT_COUNT, 0);
    read_facts(reader->root, reader->profile);
    read_frames(reader, frames);
    if (json_array_size(raw))
        return read_raw(reader, raw, error);
    reader->profile->has_edges_only = true;
    builder_note(reader->profile, NOTE_HINT,
                 "this dump has callers but no stacks; pass raw: true to StackProf for those");
    const char *key;
    json_t *item;
    json_object_foreach(frames, key, item)
        read_aggregate(reader, *word_map_at(&reader->frames, id_of_key(key)), item);
    return true;
}

/* A sample of a thread with no Ruby frame yet is in the dump's total, and nowhere else. */
static bool settle_total(const struct stackprof_reader *reader, struct error *error)
{
    int64_t stated = json_whole_value(json_object_get(reader->root, "samples"));
    if (stated < 0)
        return error_set(error, "it lacks the number of samples, so it is not a StackProf dump");
    uint64_t found = 0;
    VECTOR_EACH(&reader->profile->sample_values, value)
        found += *value;
    if (found < (uint64_t)stated)
        builder_add_to_sample(reader->profile, import_sample(reader->profile, (struct sample){ 0 }),
                              0, stated - (int64_t)found);
    if (found != (uint64_t)stated)
        builder_note(reader->profile, NOTE_WARNING,
                     "the dump says that it has %s samples, but its frames hold %s",
                     units_count(stated).text, units_count((int64_t)found).text);
    return true;
}

bool stackprof_read(const struct format_input *input, struct profile *profile, struct error *error)
{
    struct stackprof_reader reader = { .profile = profile };
    reader.root = is_marshal(input) ? marshal_parse(input, error) : json_input_parse(input, error);
    bool is_sound = reader.root && read_root(&reader, error) && settle_total(&reader, error);
    word_map_free(&reader.frames);
    json_decref(reader.root);
    return is_sound;
}
