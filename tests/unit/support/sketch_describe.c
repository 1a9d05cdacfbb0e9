#include <inttypes.h>

#include "support/sketch.h"

static void add_texts(const struct profile *profile, struct buffer *text, size_t count,
                      const string_id *ids)
{
    for (size_t i = 0; i < count; i++)
        buffer_format(text, "<%s>", profile_string(profile, ids[i]));
}

#define ADD_TEXTS(...) \
    add_texts(profile, text, COUNT_OF(((string_id[]){ __VA_ARGS__ })), (string_id[]){ __VA_ARGS__ })

static void add_function(const struct profile *profile, struct buffer *text, function_id id)
{
    const struct function *function = &profile->functions.items[id];
    const struct module *module = &profile->modules.items[function->module];
    ADD_TEXTS(function->name, function->symbol, function->owner, function->file, module->name,
              module->path, module->build_id);
    buffer_format(text, "%u,%u,%u", function->first_line, function->kind, function->flags);
}

static void add_frame(const struct profile *profile, struct buffer *text, frame_id id)
{
    const struct frame *frame = &profile->frames.items[id];
    add_function(profile, text, frame->function);
    ADD_TEXTS(frame->file);
    buffer_format(text, "%u,%" PRIx64 ",%u,%d;", frame->line, frame->address, frame->category,
                  frame->is_inlined);
}

static void add_stack(const struct profile *profile, struct buffer *text, stack_id stack)
{
    for (; stack; stack = profile->stacks.items[stack].parent)
        add_frame(profile, text, profile->stacks.items[stack].frame);
}

static void add_thread(const struct profile *profile, struct buffer *text, thread_id id)
{
    const struct thread *thread = &profile->threads.items[id];
    const struct process *process = &profile->processes.items[thread->process];
    ADD_TEXTS(thread->name, process->name);
    buffer_format(text, "%u,%u", thread->tid, process->pid);
}

static void add_labels(const struct profile *profile, struct buffer *text, labels_id set)
{
    for (; set; set = profile->labels.items[set].rest)
        ADD_TEXTS(profile->labels.items[set].key, profile->labels.items[set].value);
}

static void add_values(const struct profile *profile, struct buffer *text, const int64_t *values)
{
    for (size_t i = 0; i < profile->metrics.count; i++)
        buffer_format(text, " %" PRId64, values[i]);
    buffer_add_byte(text, '\n');
}

void sketch_describe_sample(const struct profile *profile, size_t index, struct buffer *text)
{
    const struct sample *sample = &profile->samples.items[index];
    add_stack(profile, text, sample->stack);
    add_thread(profile, text, sample->thread);
    add_labels(profile, text, sample->labels);
    add_stack(profile, text, sample->holder);
    add_thread(profile, text, sample->holder_thread);
    add_values(profile, text, profile_sample_values(profile, index));
}

static void add_code(const struct profile *profile, struct buffer *text, const struct code *code)
{
    add_function(profile, text, code->function);
    buffer_format(text, "%" PRIx64 ":", code->address);
    buffer_add(text, code->bytes, code->size);
    for (uint32_t i = 0; i < code->line_count; i++) {
        buffer_format(text, " %" PRIx64, code->lines[i].address);
        add_stack(profile, text, code->lines[i].stack);
    }
    for (uint32_t i = 0; i < code->target_count; i++) {
        buffer_format(text, " %" PRIx64, code->targets[i].address);
        ADD_TEXTS(code->targets[i].name);
    }
}

static void add_timeline(const struct profile *profile, struct buffer *text)
{
    VECTOR_EACH(&profile->events, event)
        buffer_format(text, "%" PRId64 ",%" PRId64 ",%u\n", event->time_ns, event->value,
                      event->sample);
    VECTOR_EACH(&profile->markers, marker) {
        buffer_format(text, "%" PRId64, marker->time_ns);
        add_thread(profile, text, marker->thread);
        ADD_TEXTS(marker->name);
    }
    VECTOR_EACH(&profile->points, point) {
        buffer_format(text, "%" PRId64 ",%" PRId64 ",%u", point->time_ns, point->value,
                      profile->processes.items[point->process].pid);
        ADD_TEXTS(point->name, point->unit);
    }
}

static void add_spans(const struct profile *profile, struct buffer *text)
{
    VECTOR_EACH(&profile->spans, span) {
        buffer_format(text, "%" PRId64 ",%" PRId64, span->time_ns, span->duration_ns);
        add_thread(profile, text, span->thread);
        add_labels(profile, text, span->labels);
    }
    VECTOR_EACH(&profile->span_totals, total) {
        buffer_format(text, "%" PRId64 ",%" PRId64 ",%" PRId64, total->count, total->total_ns,
                      total->max_ns);
        add_thread(profile, text, total->thread);
        add_labels(profile, text, total->labels);
    }
    VECTOR_EACH(&profile->span_repeats, repeat) {
        buffer_format(text, "%u,%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64, repeat->span,
                      repeat->outer_count, repeat->count, repeat->most, repeat->total_ns);
        ADD_TEXTS(repeat->name);
        add_thread(profile, text, repeat->thread);
        add_labels(profile, text, repeat->labels);
    }
    VECTOR_EACH(&profile->span_sites, site) {
        buffer_format(text, "%" PRId64, site->count);
        add_stack(profile, text, site->stack);
        add_labels(profile, text, site->labels);
    }
}

void sketch_describe(const struct profile *profile, struct buffer *text)
{
    buffer_format(text, "%d,%u,%u,%d", profile->architecture, profile->default_metric,
                  profile->timeline_metric, profile->has_edges_only);
    VECTOR_EACH(&profile->metrics, metric) {
        ADD_TEXTS(metric->name, metric->unit);
        buffer_format(text, "%u", metric->flags);
    }
    for (size_t i = 0; i < profile->samples.count; i++)
        sketch_describe_sample(profile, i, text);
    VECTOR_EACH(&profile->edges, edge) {
        add_frame(profile, text, edge->caller);
        add_function(profile, text, edge->callee);
        buffer_format(text, " %" PRId64, edge->calls);
        add_values(profile, text, profile_edge_values(profile, edge - profile->edges.items));
    }
    VECTOR_EACH(&profile->code, code)
        add_code(profile, text, code);
    VECTOR_EACH(&profile->sources, source) {
        ADD_TEXTS(source->path);
        buffer_format(text, "%" PRIu64 ",%" PRIx64 ",%d", source->size, source->hash,
                      source->is_newer_than_binary);
        buffer_add(text, source->text, source->text ? source->size : 0);
    }
    VECTOR_EACH(&profile->facts, fact) {
        ADD_TEXTS(fact->name, fact->text, fact->unit);
        buffer_format(text, "%" PRId64, fact->number);
    }
    VECTOR_EACH(&profile->notes, note)
        buffer_format(text, "%s,%u", profile_string(profile, note->text), note->level);
    add_timeline(profile, text);
    add_spans(profile, text);
}
