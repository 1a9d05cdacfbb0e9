/* make_profile OUT: writes the profile that the JSON on standard input describes, so that a test of
 * the viewer knows every right answer. Each member may be left out, but for the metrics.
 *
 *     { "metrics":   [[name, unit, flags]],
 *       "functions": { name: { "kind", "flags", "category", "file" } },
 *       "samples":   [{ "stack": [name or [name, line]], "values": [], "thread": id, "process": id,
 *                       "labels": { key: value }, "times": [ns] }],
 *       "markers":   [[ns, name]],
 *       "points":    [[ns, bytes, name]],
 *       "warnings":  [text] }
 *
 * A sample's first value is shared equally among its times. */
#include <jansson.h>
#include <stdio.h>

#include "tool/model/builder.h"
#include "tool/store/store.h"
#include "tool/util/units.h"

static int64_t number_at(const json_t *array, size_t index)
{
    return json_integer_value(json_array_get(array, index));
}

static int64_t number_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static const char *text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

static frame_id add_frame(struct profile *profile, const json_t *functions, const json_t *frame)
{
    const char *name = text_of(json_is_array(frame) ? json_array_get(frame, 0) : frame);
    const json_t *traits = json_object_get(functions, name);
    string_id file = builder_string(profile, text_of(json_object_get(traits, "file")));
    struct function function = { .name = builder_string(profile, name),
                                 .file = file,
                                 .kind = number_of(traits, "kind"),
                                 .flags = number_of(traits, "flags") };
    return builder_frame(profile, (struct frame){ .function = builder_function(profile, function),
                                                  .file = file,
                                                  .line = number_at(frame, 1),
                                                  .category = number_of(traits, "category") });
}

static thread_id add_thread(struct profile *profile, const json_t *sample)
{
    struct process process = { number_of(sample, "process"), builder_string(profile, "app") };
    return builder_thread(profile, (struct thread){ builder_process(profile, process),
                                                    number_of(sample, "thread"),
                                                    builder_string(profile, "worker") });
}

static void add_sample(struct profile *profile, const json_t *functions, const json_t *spec)
{
    struct sample sample = { .thread = add_thread(profile, spec) };
    size_t i;
    const char *key;
    json_t *item;
    json_array_foreach(json_object_get(spec, "stack"), i, item)
        sample.stack = builder_stack(profile, sample.stack, add_frame(profile, functions, item));
    json_object_foreach(json_object_get(spec, "labels"), key, item)
        sample.labels = builder_labels(profile, sample.labels, builder_string(profile, key),
                                       builder_string(profile, text_of(item)));
    uint32_t index = builder_sample(profile, sample);
    const json_t *values = json_object_get(spec, "values");
    for (i = 0; i < profile->metrics.count; i++)
        builder_add_to_sample(profile, index, i, number_at(values, i));
    const json_t *times = json_object_get(spec, "times");
    int64_t count = (int64_t)json_array_size(times);
    for (int64_t event = 0; event < count; event++)
        VECTOR_PUSH(&profile->events,
                    (struct event){ number_at(times, event), number_at(values, 0) / count, index });
}

static void fill(struct profile *profile, const json_t *spec)
{
    size_t i;
    json_t *item;
    json_array_foreach(json_object_get(spec, "metrics"), i, item)
        builder_metric(profile, text_of(json_array_get(item, 0)), text_of(json_array_get(item, 1)),
                       number_at(item, 2));
    json_array_foreach(json_object_get(spec, "samples"), i, item)
        add_sample(profile, json_object_get(spec, "functions"), item);
    json_array_foreach(json_object_get(spec, "markers"), i, item)
        VECTOR_PUSH(&profile->markers,
                    (struct marker){ number_at(item, 0), 0,
                                     builder_string(profile, text_of(json_array_get(item, 1))) });
    json_array_foreach(json_object_get(spec, "points"), i, item)
        VECTOR_PUSH(&profile->points,
                    (struct point){ number_at(item, 0), number_at(item, 1), 0,
                                    builder_string(profile, text_of(json_array_get(item, 2))),
                                    builder_string(profile, UNIT_BYTES) });
    json_array_foreach(json_object_get(spec, "warnings"), i, item)
        builder_note(profile, NOTE_WARNING, "%s", text_of(item));
}

int main(int argc, char **argv)
{
    json_t *spec = json_loadf(stdin, 0, NULL);
    struct error error = { "usage: make_profile OUT < JSON" };
    struct profile *profile = builder_create();
    fill(profile, spec);
    bool is_saved = spec && argc == 2 && builder_finish(profile, &error) &&
                    store_save(profile, argv[1], &error);
    if (!is_saved)
        fprintf(stderr, "%s\n", error.message);
    profile_free(profile);
    json_decref(spec);
    return !is_saved;
}
