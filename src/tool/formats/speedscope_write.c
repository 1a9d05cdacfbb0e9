/* speedscope's own format: one sampled profile for each thread, in the order of time. */
#include <inttypes.h>
#include <string.h>

#include "tool/formats/timeline.h"
#include "tool/util/json_writer.h"
#include "tool/util/units.h"
#include "tool/util/word_map.h"

/* Every sample repeats its whole stack. Past this many frames, browsers give up on the file. */
enum { MOST_TIMED_FRAMES = 20000000 };

struct speedscope_writer {
    const struct profile *profile;
    const struct export_options *options;
    struct buffer *output;
    struct word_map frames; /* (function, line) to an index, plus 1 */
    VECTOR(uint32_t) path;
};

static void add_stack(struct speedscope_writer *writer, stack_id stack)
{
    const struct profile *profile = writer->profile;
    for (; stack; stack = profile->stacks.items[stack].parent) {
        const struct frame *frame = profile_leaf(profile, stack);
        uint32_t line = writer->options->with_lines ? frame->line : 0;
        uint64_t *number = word_map_at(&writer->frames, word_pair(frame->function, line));
        if (!*number)
            *number = writer->frames.entries.count;
        VECTOR_PUSH(&writer->path, *number - 1);
    }
    json_open_array(writer->output, NULL);
    while (writer->path.count)
        json_add_integer(writer->output, NULL, writer->path.items[--writer->path.count]);
    json_close_array(writer->output);
}

static void add_thread_name(struct speedscope_writer *writer, thread_id id)
{
    const struct profile *profile = writer->profile;
    const struct thread *thread = &profile->threads.items[id];
    struct buffer name = { 0 };
    buffer_add_string(&name, profile_string(profile, thread->name));
    if (thread->tid)
        buffer_format(&name, thread->name ? " (%" PRIu32 ")" : "thread %" PRIu32, thread->tid);
    json_add_text(writer->output, "name", name.size ? name.bytes : timeline_title(profile));
    buffer_free(&name);
}

/* Returns the thread's total. */
static int64_t add_thread(struct speedscope_writer *writer, const struct slice *slice,
                          const struct slice *end, thread_id thread)
{
    const struct profile *profile = writer->profile;
    struct buffer *output = writer->output;
    const char *unit =
        profile_string(profile, profile->metrics.items[writer->options->metric].unit);
    bool is_known = strcmp(unit, UNIT_NANOSECONDS) == 0 || strcmp(unit, UNIT_BYTES) == 0;
    json_open_object(output, NULL);
    json_add_text(output, "type", "sampled");
    add_thread_name(writer, thread);
    json_add_text(output, "unit", is_known ? unit : "none");
    json_open_array(output, "samples");
    VECTOR(int64_t) weights = { 0 };
    int64_t total = 0;
    while (slice < end) {
        stack_id stack = slice->stack;
        int64_t weight = 0;
        for (; slice < end && slice->stack == stack; slice++)
            weight += slice->value;
        add_stack(writer, stack);
        VECTOR_PUSH(&weights, weight);
        total += weight;
    }
    json_close_array(output);
    json_open_array(output, "weights");
    VECTOR_EACH(&weights, weight)
        json_add_integer(output, NULL, *weight);
    json_close_array(output);
    json_add_integer(output, "startValue", 0);
    json_add_integer(output, "endValue", total);
    json_close_object(output);
    VECTOR_FREE(&weights);
    return total;
}

static void add_frames(struct speedscope_writer *writer)
{
    const struct profile *profile = writer->profile;
    struct buffer *output = writer->output;
    json_open_object(output, "shared");
    json_open_array(output, "frames");
    VECTOR_EACH(&writer->frames.entries, entry) {
        const struct function *function = &profile->functions.items[entry->key >> 32];
        uint32_t line = writer->options->with_lines ? (uint32_t)entry->key : function->first_line;
        json_open_object(output, NULL);
        json_add_text(output, "name", profile_string(profile, function->name));
        if (function->file)
            json_add_text(output, "file", profile_string(profile, function->file));
        if (line)
            json_add_integer(output, "line", line);
        json_close_object(output);
    }
    json_close_array(output);
    json_close_object(output);
}

static bool events_fit(const struct profile *profile)
{
    uint64_t frames = 0;
    VECTOR_EACH(&profile->events, event)
        frames += profile->stacks.items[profile->samples.items[event->sample].stack].depth;
    return frames <= MOST_TIMED_FRAMES;
}

void speedscope_write(const struct profile *profile, const struct export_options *options,
                      struct buffer *output)
{
    struct speedscope_writer writer = { .profile = profile, .options = options, .output = output };
    struct timeline timeline = timeline_build(profile, options->metric, events_fit(profile));
    const struct slice *slices = timeline.slices.items;
    json_open_object(output, NULL);
    json_add_text(output, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_add_text(output, "exporter", "chiri@" CHIRI_VERSION);
    json_add_text(output, "name", timeline_title(profile));
    json_open_array(output, "profiles");
    size_t busiest = 0;
    int64_t most = 0;
    for (size_t first = 0, end, index = 0; first < timeline.slices.count; first = end, index++) {
        end = timeline_thread_end(&timeline, first);
        int64_t total = add_thread(&writer, slices + first, slices + end, slices[first].thread);
        busiest = total > most ? index : busiest;
        most = GREATER(most, total);
    }
    if (!timeline.slices.count)
        add_thread(&writer, NULL, NULL, 0);
    json_close_array(output);
    json_add_integer(output, "activeProfileIndex", (int64_t)busiest);
    add_frames(&writer);
    json_close_object(output);
    buffer_add_byte(output, '\n');
    VECTOR_FREE(&writer.path);
    word_map_free(&writer.frames);
    timeline_free(&timeline);
}
