/* pprof's gzipped protocol buffer, with every metric, already symbolized. */
#include <string.h>

#include "tool/formats/format.h"
#include "tool/formats/gzip.h"
#include "tool/formats/pprof.h"
#include "tool/formats/protobuf.h"
#include "tool/model/facts.h"
#include "tool/util/escape.h"
#include "tool/util/word_map.h"

/* A frame, and the location of the frames that it is inlined into. */
struct place {
    frame_id frame;
    uint32_t outer;
    uint32_t id; /* in the file; 0 until a sample needs it */
};

struct pprof_writer {
    const struct profile *profile;
    struct buffer body;
    struct buffer strings;
    uint32_t string_count;
    uint32_t *string_numbers; /* by string_id; 0 until written */
    struct word_map functions;
    struct word_map place_numbers;
    VECTOR(struct place) places;
    uint32_t location_count;
    uint32_t *place_of_stack;
    stack_id *caller_of_stack; /* the stack before its place's outermost frame */
    uint32_t thread_keys[4];
};

/* Protocol buffers require UTF-8, and pprof prints names as they are. */
static uint32_t add_text(struct pprof_writer *writer, const char *text)
{
    struct buffer plain = { 0 };
    escape_plain(&plain, text);
    protobuf_add_part(&writer->strings, PPROF_STRING, &plain);
    return writer->string_count++;
}

static uint32_t string_number(struct pprof_writer *writer, string_id id)
{
    if (id && !writer->string_numbers[id])
        writer->string_numbers[id] = add_text(writer, profile_string(writer->profile, id));
    return writer->string_numbers[id];
}

/* pprof keeps the file in the function, not in the line. */
static uint64_t function_number(struct pprof_writer *writer, const struct frame *frame)
{
    const struct function *function = &writer->profile->functions.items[frame->function];
    string_id file = frame->file ? frame->file : function->file;
    uint64_t *number = word_map_at(&writer->functions, word_pair(frame->function, file));
    if (!*number) {
        *number = writer->functions.entries.count;
        struct buffer part = { 0 };
        protobuf_add_number(&part, FUNCTION_ID, *number);
        protobuf_add_number(&part, FUNCTION_NAME, string_number(writer, function->name));
        /* Given a symbol that equals the name, pprof would cut "<main>" out of Ruby's names. */
        protobuf_add_number(&part, FUNCTION_SYMBOL, string_number(writer, function->symbol));
        protobuf_add_number(&part, FUNCTION_FILE, string_number(writer, file));
        protobuf_add_number(&part, FUNCTION_FIRST_LINE, function->first_line);
        protobuf_add_part(&writer->body, PPROF_FUNCTION, &part);
    }
    return *number;
}

static module_id module_of(const struct profile *profile, frame_id frame)
{
    return profile->functions.items[profile->frames.items[frame].function].module;
}

static uint32_t location_number(struct pprof_writer *writer, uint32_t index)
{
    const struct profile *profile = writer->profile;
    struct place *place = &writer->places.items[index];
    if (place->id)
        return place->id;
    place->id = ++writer->location_count;
    struct buffer part = { 0 };
    protobuf_add_number(&part, LOCATION_ID, place->id);
    module_id module = module_of(profile, place->frame);
    protobuf_add_number(&part, LOCATION_MAPPING, module ? module : profile->modules.count);
    protobuf_add_number(&part, LOCATION_ADDRESS, profile->frames.items[place->frame].address);
    for (; index; index = writer->places.items[index].outer) {
        const struct frame *frame = &profile->frames.items[writer->places.items[index].frame];
        struct buffer line = { 0 };
        protobuf_add_number(&line, LINE_FUNCTION, function_number(writer, frame));
        protobuf_add_number(&line, LINE_NUMBER, frame->line);
        protobuf_add_part(&part, LOCATION_LINE, &line);
    }
    protobuf_add_part(&writer->body, PPROF_LOCATION, &part);
    return place->id;
}

static void find_places(struct pprof_writer *writer)
{
    const struct profile *profile = writer->profile;
    VECTOR_EXTEND(&writer->places, 1);
    for (stack_id id = 1; id < profile->stacks.count; id++) {
        const struct stack *stack = &profile->stacks.items[id];
        bool joins = stack->parent && profile->frames.items[stack->frame].is_inlined &&
                     module_of(profile, stack->frame) ==
                         profile_leaf_function(profile, stack->parent)->module;
        uint32_t outer = joins ? writer->place_of_stack[stack->parent] : 0;
        uint64_t *place = word_map_at(&writer->place_numbers, word_pair(outer, stack->frame));
        if (!*place)
            *place = VECTOR_PUSH(&writer->places, (struct place){ stack->frame, outer });
        writer->place_of_stack[id] = *place;
        writer->caller_of_stack[id] =
            joins ? writer->caller_of_stack[stack->parent] : stack->parent;
    }
}

static void add_label(struct buffer *sample, uint32_t key, unsigned field, uint64_t value)
{
    if (!value)
        return;
    struct buffer label = { 0 };
    protobuf_add_number(&label, LABEL_KEY, key);
    protobuf_add_number(&label, field, value);
    protobuf_add_part(sample, SAMPLE_LABEL, &label);
}

static void add_labels(struct pprof_writer *writer, const struct sample *sample,
                       struct buffer *part)
{
    const struct profile *profile = writer->profile;
    const struct thread *thread = &profile->threads.items[sample->thread];
    const struct process *process = &profile->processes.items[thread->process];
    add_label(part, writer->thread_keys[0], LABEL_TEXT, string_number(writer, thread->name));
    add_label(part, writer->thread_keys[1], LABEL_NUMBER, thread->tid);
    add_label(part, writer->thread_keys[2], LABEL_TEXT, string_number(writer, process->name));
    add_label(part, writer->thread_keys[3], LABEL_NUMBER, process->pid);
    for (labels_id id = sample->labels; id; id = profile->labels.items[id].rest) {
        uint32_t key = string_number(writer, profile->labels.items[id].key);
        add_label(part, key, LABEL_TEXT, string_number(writer, profile->labels.items[id].value));
    }
}

static void add_sample(struct pprof_writer *writer, size_t index)
{
    const struct profile *profile = writer->profile;
    const struct sample *sample = &profile->samples.items[index];
    struct buffer part = { 0 };
    struct buffer packed = { 0 };
    for (stack_id stack = sample->stack; stack; stack = writer->caller_of_stack[stack])
        buffer_add_uleb(&packed, location_number(writer, writer->place_of_stack[stack]));
    protobuf_add_part(&part, SAMPLE_LOCATION, &packed);
    for (size_t metric = 0; metric < profile->metrics.count; metric++)
        buffer_add_uleb(&packed, profile_sample_values(profile, index)[metric]);
    protobuf_add_part(&part, SAMPLE_VALUE, &packed);
    add_labels(writer, sample, &part);
    protobuf_add_part(&writer->body, PPROF_SAMPLE, &part);
}

/* Addresses are in each ELF file's own terms, so every mapping starts at 0. The last is for frames
 * of no module: pprof would try to symbolize locations that have no mapping. */
static void add_mappings(struct pprof_writer *writer)
{
    const struct profile *profile = writer->profile;
    for (module_id id = 1; id <= profile->modules.count; id++) {
        const struct module *module = &profile->modules.items[id % profile->modules.count];
        struct buffer part = { 0 };
        protobuf_add_number(&part, MAPPING_ID, id);
        protobuf_add_number(&part, MAPPING_LIMIT, UINT64_MAX);
        protobuf_add_number(&part, MAPPING_FILE,
                            string_number(writer, module->path ? module->path : module->name));
        protobuf_add_number(&part, MAPPING_BUILD_ID, string_number(writer, module->build_id));
        for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED; field++)
            protobuf_add_number(&part, field, true);
        protobuf_add_part(&writer->body, PPROF_MAPPING, &part);
    }
}

static void add_header(struct pprof_writer *writer, uint32_t default_metric,
                       struct pprof_period period)
{
    const struct profile *profile = writer->profile;
    struct buffer *body = &writer->body;
    VECTOR_EACH(&profile->metrics, metric) {
        struct buffer part = { 0 };
        protobuf_add_number(&part, VALUE_TYPE_NAME, string_number(writer, metric->name));
        protobuf_add_number(&part, VALUE_TYPE_UNIT, string_number(writer, metric->unit));
        protobuf_add_part(body, PPROF_SAMPLE_TYPE, &part);
    }
    const struct metric *chosen = &profile->metrics.items[default_metric];
    struct buffer period_type = { 0 };
    protobuf_add_number(&period_type, VALUE_TYPE_NAME, add_text(writer, period.name));
    protobuf_add_number(&period_type, VALUE_TYPE_UNIT, add_text(writer, period.unit));
    protobuf_add_part(body, PPROF_PERIOD_TYPE, &period_type);
    protobuf_add_number(body, PPROF_PERIOD, period.length);
    protobuf_add_number(body, PPROF_DEFAULT_SAMPLE_TYPE, string_number(writer, chosen->name));
    protobuf_add_number(body, PPROF_TIME_NANOS, facts_number(profile, FACT_STARTED, 0));
    protobuf_add_number(body, PPROF_DURATION_NANOS, facts_number(profile, FACT_WALL, 0));
    VECTOR_EACH(&profile->notes, note) {
        if (note->level == NOTE_WARNING)
            protobuf_add_number(body, PPROF_COMMENT, string_number(writer, note->text));
    }
}

void pprof_encode(const struct profile *profile, uint32_t default_metric,
                  struct pprof_period period, struct buffer *output)
{
    static const char *const thread_keys[] = { PPROF_THREAD_NAME, PPROF_THREAD_ID,
                                               PPROF_PROCESS_NAME, PPROF_PROCESS_ID };
    struct pprof_writer writer = {
        .profile = profile,
        .string_numbers = memory_allocate(profile->strings.count, sizeof(uint32_t)),
        .place_of_stack = memory_allocate(profile->stacks.count, sizeof(uint32_t)),
        .caller_of_stack = memory_allocate(profile->stacks.count, sizeof(stack_id)),
    };
    add_text(&writer, "");
    for (size_t i = 0; i < COUNT_OF(thread_keys); i++)
        writer.thread_keys[i] = add_text(&writer, thread_keys[i]);
    add_header(&writer, default_metric, period);
    add_mappings(&writer);
    find_places(&writer);
    for (size_t i = 0; i < profile->samples.count; i++)
        add_sample(&writer, i);
    buffer_add(output, writer.body.bytes, writer.body.size);
    buffer_add(output, writer.strings.bytes, writer.strings.size);
    free(writer.caller_of_stack);
    free(writer.place_of_stack);
    free(writer.string_numbers);
    VECTOR_FREE(&writer.places);
    word_map_free(&writer.place_numbers);
    word_map_free(&writer.functions);
    buffer_free(&writer.strings);
    buffer_free(&writer.body);
}

void pprof_write(const struct profile *profile, const struct export_options *options,
                 struct buffer *output)
{
    const struct metric *chosen = &profile->metrics.items[options->metric];
    struct pprof_period period = { profile_string(profile, chosen->name),
                                   profile_string(profile, chosen->unit) };
    struct buffer plain = { 0 };
    pprof_encode(profile, options->metric, period, &plain);
    gzip_compress(plain.bytes, plain.size, output);
    buffer_free(&plain);
}
