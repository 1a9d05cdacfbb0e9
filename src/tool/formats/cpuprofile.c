/* V8's .cpuprofile, from Chrome, Node and Deno: a call tree, and the node of each sample. */
#include <math.h>
#include <string.h>

#include "tool/formats/import.h"
#include "tool/formats/json.h"
#include "tool/util/file.h"
#include "tool/util/units.h"
#include "tool/util/word_map.h"

struct pending_node {
    const json_t *node;
    stack_id caller;
    bool is_root;
};

struct cpuprofile_reader {
    struct profile *profile;
    const json_t *root;
    bool has_samples;
    struct word_map nodes;    /* by id: the index in "nodes" */
    struct word_map children; /* the indexes of the nodes whose children named them */
    struct word_map stacks;   /* by id */
    VECTOR(struct pending_node) pending;
};

bool cpuprofile_detect(const struct format_input *input)
{
    static const char *const keys[] = { "nodes", "head", "timeDeltas", NULL };
    return json_input_has_key(input, keys);
}

static uint64_t id_of(const json_t *node)
{
    return json_whole_value(json_object_get(node, "id"));
}

/* The older form has the call frame's members in the node, and counts lines from 1. */
static frame_id frame_of(struct profile *profile, const json_t *node)
{
    const json_t *call = json_object_get(node, "callFrame");
    const json_t *place = call ? call : node;
    struct function function = { .name = json_member_string(profile, place, "functionName") };
    const char *url = json_string_value(json_object_get(place, "url"));
    function.file = import_url(profile, url ? url : "");
    if (function.file)
        function.first_line = json_member_line(place, "lineNumber") + (call != NULL);
    if (!function.name && function.file)
        function.name = builder_format(profile, "(anonymous %s:%u)",
                                       file_base_name(profile_string(profile, function.file)),
                                       function.first_line);
    else if (!function.name)
        function.name = builder_string(profile, "(anonymous)");
    return import_frame(profile, function, (struct frame){ .file = function.file });
}

static bool visit(struct cpuprofile_reader *reader, struct pending_node pending,
                  struct error *error)
{
    struct profile *profile = reader->profile;
    uint64_t id = id_of(pending.node);
    stack_id stack = pending.caller;
    if (reader->has_samples || reader->nodes.entries.count) {
        if ((int64_t)id < 0)
            return error_set(error, "a node has no number for its id");
        if (word_map_find(&reader->stacks, id))
            return error_set(error, "node %lld is in the tree twice", (long long)id);
    }
    if (!pending.is_root && !import_push(profile, &stack, frame_of(profile, pending.node), error))
        return error_prefix(error, "node %lld", (long long)id);
    *word_map_at(&reader->stacks, id) = stack;
    int64_t hits = json_whole_value(json_object_get(pending.node, "hitCount"));
    if (!reader->has_samples && hits > 0)
        builder_add_to_sample(profile, import_sample(profile, (struct sample){ stack }), 0, hits);
    size_t i;
    const json_t *child;
    json_array_foreach(json_object_get(pending.node, "children"), i, child) {
        if (!json_is_object(child)) {
            const uint64_t *index = word_map_find(&reader->nodes, json_whole_value(child));
            if (!index)
                return error_set(error, "node %lld has a child that is not in nodes",
                                 (long long)id);
            child = json_array_get(json_object_get(reader->root, "nodes"), *index);
        }
        VECTOR_PUSH(&reader->pending, (struct pending_node){ child, stack });
    }
    return true;
}

/* Profiles cut from a trace name each node's parent instead of its children. */
static void link_to_parent(struct cpuprofile_reader *reader, const json_t *nodes,
                           const json_t *node)
{
    const json_t *parent_id = json_object_get(node, "parent");
    const uint64_t *index = word_map_find(&reader->nodes, json_whole_value(parent_id));
    if (!parent_id || !index)
        return;
    json_t *parent = json_array_get(nodes, *index);
    uint64_t *is_linked = word_map_at(&reader->children, *index);
    if (!*is_linked)
        json_object_set_new(parent, "children", json_array());
    *is_linked = true;
    json_array_append(json_object_get(parent, "children"), json_object_get(node, "id"));
}

static bool read_tree(struct cpuprofile_reader *reader, struct error *error)
{
    const json_t *nodes = json_object_get(reader->root, "nodes");
    const json_t *head = nodes ? json_array_get(nodes, 0) : json_object_get(reader->root, "head");
    if (!json_object_get(head, "callFrame") && !json_object_get(head, "functionName"))
        return error_set(error, "it has no tree of calls, so it is not a .cpuprofile");
    if (json_object_get(head, "selfSize"))
        return error_set(error, "it is a V8 heap profile; chiri reads those of --cpu-prof");
    for (size_t i = 0; i < json_array_size(nodes); i++)
        *word_map_at(&reader->nodes, id_of(json_array_get(nodes, i))) = i;
    for (size_t i = 0; i < json_array_size(nodes); i++)
        link_to_parent(reader, nodes, json_array_get(nodes, i));
    VECTOR_PUSH(&reader->pending, (struct pending_node){ .node = head, .is_root = true });
    while (reader->pending.count) {
        if (!visit(reader, reader->pending.items[--reader->pending.count], error))
            return false;
    }
    return true;
}

/* A sample lasts until the next one. Times may step back; the clock here never does. */
static bool read_samples(struct cpuprofile_reader *reader, struct error *error)
{
    struct profile *profile = reader->profile;
    const json_t *samples = json_object_get(reader->root, "samples");
    const json_t *deltas = json_object_get(reader->root, "timeDeltas");
    const json_t *times = deltas ? deltas : json_object_get(reader->root, "timestamps");
    size_t count = json_array_size(samples);
    if (times && json_array_size(times) < count)
        return error_set(error, "it has %zu samples but only %zu times", count,
                         json_array_size(times));
    if (times)
        builder_metric(profile, "time", UNIT_NANOSECONDS, 0);
    uint32_t samples_metric = builder_metric(profile, "samples", UNIT_COUNT, 0);
    double first_us = json_number_value(json_array_get(times, 0));
    double elapsed_us = 0;
    int64_t clock_ns = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t *stack =
            word_map_find(&reader->stacks, json_whole_value(json_array_get(samples, i)));
        if (!stack)
            return error_set(error, "samples[%zu] names a node that is not in the tree", i);
        uint32_t sample = import_sample(profile, (struct sample){ .stack = *stack });
        builder_add_to_sample(profile, sample, samples_metric, 1);
        if (!times || i + 1 == count)
            continue;
        double next_us = json_number_value(json_array_get(times, i + 1));
        elapsed_us = deltas ? elapsed_us + next_us : next_us - first_us;
        if (!(fabs(elapsed_us) < 1e15))
            return error_set(error, "the time of samples[%zu] is out of range", i + 1);
        int64_t duration_ns = GREATER(llround(elapsed_us * NS_PER_US) - clock_ns, 0);
        clock_ns += duration_ns;
        builder_add_to_sample(profile, sample, 0, duration_ns);
        VECTOR_PUSH(&profile->events, (struct event){ clock_ns, duration_ns, sample });
    }
    return true;
}

bool cpuprofile_read(const struct format_input *input, struct profile *profile, struct error *error)
{
    json_t *root = json_input_parse(input, error);
    struct cpuprofile_reader reader = { .profile = profile, .root = root };
    reader.has_samples = json_array_size(json_object_get(root, "samples")) > 0;
    if (!reader.has_samples)
        builder_metric(profile, "samples", UNIT_COUNT, 0);
    bool is_sound =
        root && read_tree(&reader, error) && (!reader.has_samples || read_samples(&reader, error));
    VECTOR_FREE(&reader.pending);
    word_map_free(&reader.stacks);
    word_map_free(&reader.children);
    word_map_free(&reader.nodes);
    json_decref(root);
    return is_sound;
}
