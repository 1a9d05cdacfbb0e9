/* Callgrind's format, for KCachegrind: every metric is an event, and stacks are summed into calls.
 */
#include <inttypes.h>
#include <string.h>

#include "tool/formats/callgrind.h"
#include "tool/formats/format.h"
#include "tool/formats/import.h"
#include "tool/model/facts.h"
#include "tool/util/escape.h"
#include "tool/util/word_map.h"

/* A function's own cost at a place, or with `callee` that of its calls from there. */
struct cost_line {
    function_id function;
    string_id file;
    uint32_t line;
    function_id callee;
    uint32_t row; /* of its values */
    int64_t calls;
};

struct callgrind_writer {
    const struct profile *profile;
    struct buffer *output;
    VECTOR(uint32_t) events; /* the metrics that are written */
    int calls_metric;
    bool counts_calls;
    struct word_map files_and_lines;
    struct word_map places;
    struct word_map rows; /* (place, callee) to a line's index, plus 1 */
    VECTOR(struct cost_line) lines;
    VECTOR(int64_t) values;
    struct word_map names; /* (kind, string) to its number */
};

static uint32_t number_in(struct word_map *map, uint32_t high, uint32_t low)
{
    uint64_t *number = word_map_at(map, word_pair(high, low));
    if (!*number)
        *number = map->entries.count;
    return *number;
}

static uint32_t row_for(struct callgrind_writer *writer, frame_id id, function_id callee)
{
    const struct profile *profile = writer->profile;
    const struct frame *frame = &profile->frames.items[id];
    string_id file = frame->file ? frame->file : profile->functions.items[frame->function].file;
    uint32_t place = number_in(&writer->places, frame->function,
                               number_in(&writer->files_and_lines, file, frame->line));
    uint32_t row = number_in(&writer->rows, place, callee) - 1;
    if (row == writer->lines.count) {
        VECTOR_PUSH(&writer->lines,
                    (struct cost_line){ frame->function, file, frame->line, callee, row });
        VECTOR_EXTEND(&writer->values, writer->lines.count * writer->events.count);
    }
    return row;
}

static void add_values(struct callgrind_writer *writer, uint32_t row, const int64_t *values)
{
    for (size_t i = 0; i < writer->events.count; i++)
        writer->values.items[row * writer->events.count + i] += values[writer->events.items[i]];
}

/* A call that is on a stack many times, in a recursion, is charged with that stack once. */
static void sum_stacks(struct callgrind_writer *writer)
{
    const struct profile *profile = writer->profile;
    uint32_t *row_of = memory_allocate(profile->stacks.count, sizeof *row_of);
    VECTOR(size_t) charged_by = { 0 };
    for (size_t i = 0; i < profile->samples.count; i++) {
        const int64_t *values = profile_sample_values(profile, i);
        stack_id leaf = profile->samples.items[i].stack;
        for (stack_id id = leaf, caller; (caller = profile->stacks.items[id].parent); id = caller) {
            if (!row_of[id])
                row_of[id] = 1 + row_for(writer, profile->stacks.items[caller].frame,
                                         profile_leaf(profile, id)->function);
            uint32_t row = row_of[id] - 1;
            if (id == leaf && writer->calls_metric >= 0)
                writer->lines.items[row].calls += values[writer->calls_metric];
            VECTOR_EXTEND(&charged_by, row + 1);
            if (charged_by.items[row] != i + 1)
                add_values(writer, row, values);
            charged_by.items[row] = i + 1;
        }
    }
    VECTOR_FREE(&charged_by);
    free(row_of);
}

static void sum_costs(struct callgrind_writer *writer)
{
    const struct profile *profile = writer->profile;
    for (size_t i = 0; i < profile->samples.count; i++) {
        frame_id leaf = profile->stacks.items[profile->samples.items[i].stack].frame;
        add_values(writer, row_for(writer, leaf, 0), profile_sample_values(profile, i));
    }
    for (size_t i = 0; profile->has_edges_only && i < profile->edges.count; i++) {
        const struct edge *edge = &profile->edges.items[i];
        if (!edge->callee)
            continue;
        uint32_t row = row_for(writer, edge->caller, edge->callee);
        add_values(writer, row, profile_edge_values(profile, i));
        writer->lines.items[row].calls += edge->calls;
        writer->counts_calls |= edge->calls > 0;
    }
    sum_stacks(writer);
}

static int by_place(const void *left_line, const void *right_line)
{
    const struct cost_line *left = left_line;
    const struct cost_line *right = right_line;
    if (left->function != right->function)
        return COMPARE(left->function, right->function);
    return COMPARE(word_pair(left->file, left->line), word_pair(right->file, right->line)) * 2 +
           COMPARE(left->callee, right->callee);
}

/* `kind` tells the three series of numbers apart. */
static void add_name(struct callgrind_writer *writer, const char *key, char kind, string_id name)
{
    size_t known = writer->names.entries.count;
    uint32_t number = number_in(&writer->names, kind, name);
    buffer_format(writer->output, "%s=(%" PRIu32 ")", key, number);
    if (number > known) {
        const char *text = profile_string(writer->profile, name);
        const char *nameless = kind == 'n' ? FRAME_NAME_UNKNOWN : CALLGRIND_UNKNOWN;
        buffer_add_byte(writer->output, ' ');
        escape_plain(writer->output, text[strspn(text, " ")] ? text : nameless);
    }
    buffer_add_byte(writer->output, '\n');
}

static void add_function(struct callgrind_writer *writer, function_id id, bool is_callee)
{
    const struct function *function = &writer->profile->functions.items[id];
    const struct module *module = &writer->profile->modules.items[function->module];
    add_name(writer, is_callee ? "cob" : "\nob", 'o', module->path ? module->path : module->name);
    add_name(writer, is_callee ? "cfi" : "fl", 'f', function->file);
    add_name(writer, is_callee ? "cfn" : "fn", 'n', function->name);
}

static void add_body(struct callgrind_writer *writer)
{
    const struct function *functions = writer->profile->functions.items;
    string_id file = 0;
    VECTOR_EACH(&writer->lines, line) {
        if (line == writer->lines.items || line->function != line[-1].function) {
            add_function(writer, line->function, false);
            file = functions[line->function].file;
        }
        if (line->file != file)
            add_name(writer, "fi", 'f', line->file);
        file = line->file;
        if (line->callee) {
            add_function(writer, line->callee, true);
            buffer_format(writer->output, "calls=%" PRId64 " %" PRIu32 "\n",
                          GREATER(line->calls, 1), functions[line->callee].first_line);
        }
        buffer_format(writer->output, "%" PRIu32, line->line);
        for (size_t i = 0; i < writer->events.count; i++)
            buffer_format(writer->output, " %" PRId64,
                          writer->values.items[line->row * writer->events.count + i]);
        buffer_add_byte(writer->output, '\n');
    }
}

/* An event's name is one word. */
static void add_event_name(struct callgrind_writer *writer, uint32_t metric)
{
    struct buffer *output = writer->output;
    string_id name = writer->profile->metrics.items[metric].name;
    buffer_add_byte(output, ' ');
    size_t start = output->size;
    escape_plain(output, name ? profile_string(writer->profile, name) : "value");
    for (size_t i = start; i < output->size; i++) {
        if (output->bytes[i] == ' ' || output->bytes[i] == ':')
            output->bytes[i] = '_';
    }
}

static void add_totals(struct callgrind_writer *writer, const char *key)
{
    buffer_format(writer->output, "\n%s:", key);
    VECTOR_EACH(&writer->events, metric)
        buffer_format(writer->output, " %" PRId64, profile_total(writer->profile, *metric));
    buffer_add_byte(writer->output, '\n');
}

/* callgrind_annotate takes events: for the header's last line. */
static void add_header(struct callgrind_writer *writer)
{
    const struct profile *profile = writer->profile;
    struct buffer *output = writer->output;
    const char *command = facts_text(profile, FACT_COMMAND);
    buffer_add_string(output, "# callgrind format\nversion: 1\ncreator: chiri " CHIRI_VERSION "\n");
    if (command) {
        buffer_add_string(output, "cmd: ");
        escape_plain(output, command);
        buffer_add_byte(output, '\n');
    }
    if (!writer->counts_calls)
        buffer_add_string(output, "desc: " CALLGRIND_UNCOUNTED "\n");
    buffer_add_string(output, "positions: line\n");
    VECTOR_EACH(&writer->events, metric) {
        buffer_add_string(output, "event:");
        add_event_name(writer, *metric);
        buffer_add_string(output, " :");
        add_event_name(writer, *metric);
        buffer_add_string(output, " (");
        escape_plain(output, profile_string(profile, profile->metrics.items[*metric].unit));
        buffer_add_string(output, ")\n");
    }
    buffer_add_string(output, "events:");
    VECTOR_EACH(&writer->events, metric)
        add_event_name(writer, *metric);
    add_totals(writer, "summary");
}

void callgrind_write(const struct profile *profile, const struct export_options *options,
                     struct buffer *output)
{
    struct callgrind_writer writer = { .profile = profile, .output = output, .calls_metric = -1 };
    VECTOR_PUSH(&writer.events, options->metric);
    for (uint32_t metric = 0; metric < profile->metrics.count; metric++) {
        if (profile->metrics.items[metric].flags & METRIC_COUNTS_CALLS)
            writer.calls_metric = (int)metric;
        else if (metric != options->metric)
            VECTOR_PUSH(&writer.events, metric);
    }
    writer.counts_calls = writer.calls_metric >= 0;
    sum_costs(&writer);
    VECTOR_SORT(&writer.lines, by_place);
    add_header(&writer);
    add_body(&writer);
    add_totals(&writer, "totals");
    word_map_free(&writer.names);
    word_map_free(&writer.rows);
    word_map_free(&writer.places);
    word_map_free(&writer.files_and_lines);
    VECTOR_FREE(&writer.values);
    VECTOR_FREE(&writer.lines);
    VECTOR_FREE(&writer.events);
}
