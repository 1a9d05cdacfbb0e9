#include "tool/model/copier.h"

#include "tool/model/builder.h"

struct copier copier_create(const struct profile *from, struct profile *to)
{
    struct copier copier = { .from = from, .to = to };
    for (enum schema_table table = SCHEMA_STRINGS; table < SCHEMA_TABLE_COUNT; table++) {
        if (schemas[table].has_blank_row)
            copier.ids[table] = memory_allocate(schema_count(from, table), sizeof(uint32_t));
    }
    return copier;
}

void copier_free(struct copier *copier)
{
    for (size_t table = 0; table < SCHEMA_TABLE_COUNT; table++)
        free(copier->ids[table]);
    VECTOR_FREE(&copier->pending);
}

string_id copier_string(struct copier *copier, string_id id)
{
    uint32_t *copy = &copier->ids[SCHEMA_STRINGS][id];
    if (id && !*copy)
        *copy = builder_string(copier->to, profile_string(copier->from, id));
    return *copy;
}

static module_id copy_module(struct copier *copier, module_id id)
{
    uint32_t *copy = &copier->ids[SCHEMA_MODULES][id];
    if (id && !*copy) {
        struct module module = copier->from->modules.items[id];
        module.name = copier_string(copier, module.name);
        module.path = copier_string(copier, module.path);
        module.build_id = copier_string(copier, module.build_id);
        *copy = builder_module(copier->to, module);
    }
    return *copy;
}

function_id copier_function(struct copier *copier, function_id id)
{
    uint32_t *copy = &copier->ids[SCHEMA_FUNCTIONS][id];
    if (id && !*copy) {
        struct function function = copier->from->functions.items[id];
        function.name = copier_string(copier, function.name);
        function.symbol = copier_string(copier, function.symbol);
        function.owner = copier_string(copier, function.owner);
        function.module = copy_module(copier, function.module);
        function.file = copier_string(copier, function.file);
        *copy = builder_function(copier->to, function);
    }
    return *copy;
}

frame_id copier_frame(struct copier *copier, frame_id id)
{
    uint32_t *copy = &copier->ids[SCHEMA_FRAMES][id];
    if (id && !*copy) {
        struct frame frame = copier->from->frames.items[id];
        frame.function = copier_function(copier, frame.function);
        frame.file = copier_string(copier, frame.file);
        *copy = builder_frame(copier->to, frame);
    }
    return *copy;
}

stack_id copier_stack(struct copier *copier, stack_id id)
{
    uint32_t *copies = copier->ids[SCHEMA_STACKS];
    const struct stack *stacks = copier->from->stacks.items;
    for (stack_id missing = id; missing && !copies[missing]; missing = stacks[missing].parent)
        VECTOR_PUSH(&copier->pending, missing);
    while (copier->pending.count > 0) {
        stack_id next = copier->pending.items[--copier->pending.count];
        copies[next] = builder_stack(copier->to, copies[stacks[next].parent],
                                     copier_frame(copier, stacks[next].frame));
    }
    return copies[id];
}

static process_id copy_process(struct copier *copier, process_id id)
{
    uint32_t *copy = &copier->ids[SCHEMA_PROCESSES][id];
    if (id && !*copy) {
        struct process process = copier->from->processes.items[id];
        process.name = copier_string(copier, process.name);
        *copy = builder_process(copier->to, process);
    }
    return *copy;
}

static thread_id copy_thread(struct copier *copier, thread_id id)
{
    uint32_t *copy = &copier->ids[SCHEMA_THREADS][id];
    if (id && !*copy) {
        struct thread thread = copier->from->threads.items[id];
        thread.process = copy_process(copier, thread.process);
        thread.name = copier_string(copier, thread.name);
        *copy = builder_thread(copier->to, thread);
    }
    return *copy;
}

static labels_id copy_labels(struct copier *copier, labels_id id)
{
    uint32_t *copies = copier->ids[SCHEMA_LABELS];
    const struct labels *sets = copier->from->labels.items;
    for (labels_id missing = id; missing && !copies[missing]; missing = sets[missing].rest)
        VECTOR_PUSH(&copier->pending, missing);
    while (copier->pending.count > 0) {
        labels_id next = copier->pending.items[--copier->pending.count];
        string_id key = copier_string(copier, sets[next].key);
        copies[next] = builder_labels(copier->to, copies[sets[next].rest], key,
                                      copier_string(copier, sets[next].value));
    }
    return copies[id];
}

struct sample copier_sample(struct copier *copier, struct sample sample)
{
    sample.stack = copier_stack(copier, sample.stack);
    sample.thread = copy_thread(copier, sample.thread);
    sample.labels = copy_labels(copier, sample.labels);
    sample.holder = copier_stack(copier, sample.holder);
    sample.holder_thread = copy_thread(copier, sample.holder_thread);
    return sample;
}

struct fact copier_fact(struct copier *copier, struct fact fact)
{
    fact.name = copier_string(copier, fact.name);
    fact.text = copier_string(copier, fact.text);
    fact.unit = copier_string(copier, fact.unit);
    return fact;
}

struct marker copier_marker(struct copier *copier, struct marker marker)
{
    marker.thread = copy_thread(copier, marker.thread);
    marker.name = copier_string(copier, marker.name);
    return marker;
}

struct point copier_point(struct copier *copier, struct point point)
{
    point.process = copy_process(copier, point.process);
    point.name = copier_string(copier, point.name);
    point.unit = copier_string(copier, point.unit);
    return point;
}

struct code copier_code(struct copier *copier, struct code code)
{
    struct arena *arena = &copier->to->arena;
    struct code_line *lines = arena_allocate(arena, code.line_count * sizeof *lines);
    struct code_target *targets = arena_allocate(arena, code.target_count * sizeof *targets);
    code.function = copier_function(copier, code.function);
    for (uint32_t i = 0; i < code.line_count; i++)
        lines[i] =
            (struct code_line){ code.lines[i].address, copier_stack(copier, code.lines[i].stack) };
    for (uint32_t i = 0; i < code.target_count; i++)
        targets[i] = (struct code_target){ code.targets[i].address,
                                           copier_string(copier, code.targets[i].name) };
    code.bytes = code.size ? arena_copy(arena, code.bytes, code.size) : NULL;
    code.lines = lines;
    code.targets = targets;
    return code;
}

struct source copier_source(struct copier *copier, struct source source)
{
    source.path = copier_string(copier, source.path);
    if (source.text)
        source.text = arena_copy(&copier->to->arena, source.text, source.size);
    return source;
}
