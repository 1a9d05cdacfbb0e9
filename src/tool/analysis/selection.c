#include "tool/analysis/selection.h"

#include <math.h>

#include "tool/analysis/filters.h"
#include "tool/analysis/metrics.h"
#include "tool/analysis/own.h"
#include "tool/analysis/short_names.h"
#include "tool/model/builder.h"
#include "tool/model/facts.h"
#include "tool/model/schema.h"
#include "tool/util/buffer.h"
#include "tool/util/units.h"

/* Whether plumbing is shown depends on what lies beneath it, so a source stack has two
 * translations: as the end of a stack, and as the way to an interpreted frame. */
enum role { AS_END, AS_CALLER_OF_INTERPRETED, ROLE_COUNT };

#define UNTRANSLATED UINT32_MAX

struct step {
    stack_id stack;
    enum role role;
};

struct derivation {
    const struct profile *source;
    const struct selection *selection;
    struct profile *result;
    struct filter_result filtered;
    stack_id (*translations)[ROLE_COUNT];
    VECTOR(struct step) pending;
    bool is_memory[PROFILE_MAX_METRICS];
    frame_id *callees;       /* under --own, for each stack of the source */
    string_id *callee_names; /* for each function, once it is known */
};

const char *selection_frames_word(enum frame_choice frames)
{
    static const char *const words[] = {
        [FRAMES_MIXED] = "mixed", [FRAMES_NATIVE] = "native", [FRAMES_ALL] = "all"
    };
    return filters_language(frames) ? filters_language(frames)->keyword : words[frames];
}

bool selection_parse_frames(const char *word, enum frame_choice *frames, struct error *error)
{
    for (unsigned i = 0; i < FRAMES_OF_LANGUAGE + LANGUAGE_COUNT; i++) {
        if (strcmp(word, selection_frames_word(i)) == 0) {
            *frames = i;
            return true;
        }
    }
    struct buffer words = { 0 };
    for (size_t id = 0; id < LANGUAGE_COUNT; id++)
        buffer_format(&words, "%s, ", languages[id].keyword);
    error_set_usage(error, "--frames takes mixed, %snative or all, not \"%s\"",
                    buffer_string(&words), word);
    buffer_free(&words);
    return false;
}

struct selection selection_revealing(struct selection selection, const struct function *function)
{
    if ((function->flags & FUNCTION_PLUMBING) && selection.frames == FRAMES_MIXED)
        selection.frames = FRAMES_ALL;
    selection.keeps_allocators |= (function->flags & FUNCTION_ALLOCATOR) != 0;
    return selection;
}

/* A frame whose host is hidden must not seem inlined into the host's caller. */
static stack_id push_frame(struct profile *result, stack_id parent, frame_id id, bool lost_caller)
{
    struct frame frame = result->frames.items[id];
    if (lost_caller && frame.is_inlined &&
        (!parent || profile_leaf(result, parent)->address != frame.address)) {
        frame.is_inlined = false;
        id = builder_frame(result, frame);
    }
    return builder_stack(result, parent, id);
}

static bool is_hidden(const struct derivation *derivation, struct step step)
{
    function_id function = profile_leaf(derivation->source, step.stack)->function;
    return derivation->filtered.hides_function[function] ||
           (step.role == AS_CALLER_OF_INTERPRETED &&
            (derivation->source->functions.items[function].flags & FUNCTION_PLUMBING));
}

static struct step caller_of(const struct derivation *derivation, struct step step)
{
    bool hides_plumbing =
        (derivation->selection->frames == FRAMES_MIXED ||
         (derivation->selection->will_be_mixed && is_hidden(derivation, step))) &&
        profile_leaf_function(derivation->source, step.stack)->kind == FUNCTION_INTERPRETED;
    return (struct step){ derivation->source->stacks.items[step.stack].parent,
                          hides_plumbing ? AS_CALLER_OF_INTERPRETED : step.role };
}

static stack_id translate(struct derivation *derivation, struct step step)
{
    for (; derivation->translations[step.stack][step.role] == UNTRANSLATED;
         step = caller_of(derivation, step))
        VECTOR_PUSH(&derivation->pending, step);
    stack_id stack = derivation->translations[step.stack][step.role];
    while (derivation->pending.count > 0) {
        bool lost_caller = is_hidden(derivation, step);
        step = derivation->pending.items[--derivation->pending.count];
        if (!is_hidden(derivation, step))
            stack = push_frame(derivation->result, stack,
                               derivation->source->stacks.items[step.stack].frame, lost_caller);
        derivation->translations[step.stack][step.role] = stack;
    }
    return stack;
}

static labels_id with_callee(struct derivation *derivation, struct sample sample)
{
    frame_id callee = derivation->callees ? derivation->callees[sample.stack] : 0;
    if (!callee)
        return sample.labels;
    function_id function = derivation->source->frames.items[callee].function;
    if (!derivation->callee_names[function]) {
        struct buffer name = { 0 };
        short_names_add_function(&name, derivation->source, function);
        derivation->callee_names[function] =
            builder_string(derivation->result, buffer_string(&name));
        buffer_free(&name);
    }
    return builder_labels(derivation->result, sample.labels,
                          builder_string(derivation->result, LABEL_CALLEE),
                          derivation->callee_names[function]);
}

static const char *placeholder_name(const struct derivation *derivation)
{
    const struct language *language = filters_language(derivation->selection->frames);
    if (derivation->filtered.is_own)
        return FRAME_NAME_NOT_OWN;
    return language && !derivation->filtered.hides_by_pattern ? language->other_frames
                                                              : FRAME_NAME_HIDDEN;
}

static uint32_t sample_for(struct derivation *derivation, struct sample sample)
{
    stack_id stack = translate(derivation, (struct step){ sample.stack, AS_END });
    if (sample.stack && !stack) {
        frame_id frame =
            builder_pseudo_frame(derivation->result, placeholder_name(derivation),
                                 derivation->source->stacks.items[sample.stack].category);
        stack = builder_stack(derivation->result, 0, frame);
    }
    sample.labels = with_callee(derivation, sample);
    sample.stack = stack;
    sample.holder = translate(derivation, (struct step){ sample.holder, AS_END });
    return builder_sample(derivation->result, sample);
}

static stack_id without_allocators(const struct profile *profile, stack_id stack)
{
    /* The bound keeps a hostile profile from costing quadratic time. */
    enum { MOST_WRAPPERS = 256 };
    for (int i = 0; i < MOST_WRAPPERS && profile->stacks.items[stack].parent &&
                    (profile_leaf_function(profile, stack)->flags & FUNCTION_ALLOCATOR);
         i++)
        stack = profile->stacks.items[stack].parent;
    return stack;
}

/* Returns the sample that took the value of the timeline's metric. Time spent in an allocator
 * stays with it: only memory moves to the caller. */
static uint32_t derive_sample(struct derivation *derivation, size_t index, const int64_t *values)
{
    const struct profile *source = derivation->source;
    struct sample samples[2] = { source->samples.items[index], source->samples.items[index] };
    if (!derivation->selection->keeps_allocators)
        samples[1].stack = without_allocators(source, samples[1].stack);
    bool lost_leaf = is_hidden(derivation, (struct step){ samples[0].stack, AS_END });
    uint32_t derived[2] = { UNTRANSLATED, UNTRANSLATED };
    for (size_t metric = 0; metric < source->metrics.count; metric++) {
        if (!values[metric] || (lost_leaf && metrics_have(source, metric, METRIC_COUNTS_CALLS)))
            continue;
        bool which = derivation->is_memory[metric];
        if (derived[which] == UNTRANSLATED)
            derived[which] = sample_for(derivation, samples[which]);
        builder_add_to_sample(derivation->result, derived[which], metric, values[metric]);
    }
    return derived[derivation->is_memory[source->timeline_metric]];
}

/* A sample of which only `timed` of the timeline's metric counts. Its other metrics have no times,
 * and get the same share. */
static uint32_t derive_part(struct derivation *derivation, size_t index, double timed)
{
    const struct profile *source = derivation->source;
    const int64_t *whole = profile_sample_values(source, index);
    if (timed <= 0 || whole[source->timeline_metric] <= 0)
        return UNTRANSLATED;
    double share = LESSER(timed / (double)whole[source->timeline_metric], 1);
    int64_t values[PROFILE_MAX_METRICS];
    for (size_t metric = 0; metric < source->metrics.count; metric++)
        values[metric] = llround((double)whole[metric] * share);
    return derive_sample(derivation, index, values);
}

static void derive_samples(struct derivation *derivation)
{
    const struct profile *source = derivation->source;
    span_id instance = derivation->filtered.spans.instance;
    bool *is_chosen = instance ? span_filters_events(source, instance) : NULL;
    double *timed = instance ? memory_allocate(source->samples.count, sizeof *timed) : NULL;
    for (size_t i = 0; instance && i < source->events.count; i++)
        timed[source->events.items[i].sample] +=
            (double)(is_chosen[i] * source->events.items[i].value);
    uint32_t *samples = memory_allocate(source->samples.count, sizeof *samples);
    for (size_t i = 0; i < source->samples.count; i++) {
        if (derivation->filtered.drops_sample[i])
            samples[i] = UNTRANSLATED;
        else
            samples[i] = instance ? derive_part(derivation, i, timed[i])
                                  : derive_sample(derivation, i, profile_sample_values(source, i));
    }
    VECTOR_EACH(&source->events, event) {
        if (samples[event->sample] != UNTRANSLATED &&
            (!instance || is_chosen[event - source->events.items]))
            VECTOR_PUSH(&derivation->result->events,
                        (struct event){ event->time_ns, event->value, samples[event->sample] });
    }
    free(samples);
    free(timed);
    free(is_chosen);
}

static void derive_spans(struct derivation *derivation)
{
    const struct span_choice *choice = &derivation->filtered.spans;
    struct profile *result = derivation->result;
    span_filters_keep(derivation->source, choice, result);
    VECTOR_EACH(&derivation->source->span_sites, site)
        VECTOR_PUSH(&result->span_sites,
                    (struct span_site){ translate(derivation, (struct step){ site->stack, AS_END }),
                                        site->labels, site->count });
    if (choice->instance || (choice->is_by_name && derivation->source->span_totals.count > 0))
        facts_set_number(result, FACT_SPANS_CHOSEN, UNIT_COUNT, choice->rank);
}

static bool has_times(const struct derivation *derivation, uint32_t metric, struct error *error)
{
    const struct profile *source = derivation->source;
    bool is_sampled =
        metrics_find_samples(source, metric) >= 0 && !metrics_is_memory(source, metric);
    return !derivation->filtered.spans.instance || (source->events.count > 0 && is_sampled) ||
           error_set(error,
                     "--instance needs samples that have times, and those of %s have none; record "
                     "with -m wall or -m cpu, or use --span alone for all spans of a name",
                     metrics_name(source, metric));
}

/* The lines of machine code are stacks too, but no filter applies to them. */
static void derive_code(struct derivation *derivation)
{
    const struct profile *source = derivation->source;
    struct profile *result = derivation->result;
    stack_id *copies = memory_allocate(source->stacks.count, sizeof *copies);
    VECTOR_EACH(&source->code, original) {
        struct code code = *original;
        struct code_line *lines = arena_allocate(&result->arena, code.line_count * sizeof *lines);
        for (uint32_t i = 0; i < code.line_count; i++) {
            stack_id stack = code.lines[i].stack;
            for (; stack && !copies[stack]; stack = source->stacks.items[stack].parent)
                VECTOR_PUSH(&derivation->pending, (struct step){ .stack = stack });
            while (derivation->pending.count > 0) {
                stack_id next = derivation->pending.items[--derivation->pending.count].stack;
                copies[next] =
                    builder_stack(result, copies[stack], source->stacks.items[next].frame);
                stack = next;
            }
            lines[i] = (struct code_line){ code.lines[i].address, copies[stack] };
        }
        code.lines = lines;
        VECTOR_PUSH(&result->code, code);
    }
    free(copies);
}

/* Everything but the stacks, what refers to them, and the spans. The bytes of strings stay the
 * source's. */
static struct profile *copy_tables(const struct profile *source)
{
    struct profile *result = builder_create();
    for (enum schema_table table = SCHEMA_STRINGS; table < SCHEMA_EVENTS; table++) {
        size_t count = schema_count(source, table);
        if (count && table != SCHEMA_STACKS && table != SCHEMA_SAMPLES)
            memcpy(schema_resize(result, table, count), schema_rows(source, table),
                   count * schemas[table].row_size);
    }
    VECTOR_EACH(&source->edge_values, value)
        VECTOR_PUSH(&result->edge_values, *value);
    VECTOR_EACH(&source->sources, file)
        VECTOR_PUSH(&result->sources, *file);
    result->architecture = source->architecture;
    result->timeline_metric = source->timeline_metric;
    result->has_edges_only = source->has_edges_only;
    return result;
}

struct profile *selection_derive(const struct profile *source, const struct selection *selection,
                                 struct error *error)
{
    struct derivation derivation = { .source = source, .selection = selection };
    uint32_t metric;
    if (metrics_choose(source, selection->metric, &metric, error) &&
        filters_apply(source, selection, &derivation.filtered, error) &&
        has_times(&derivation, metric, error)) {
        derivation.result = copy_tables(source);
        derivation.result->default_metric = metric;
        for (size_t i = 0; i < source->metrics.count; i++)
            derivation.is_memory[i] = metrics_is_memory(source, i);
        size_t row_size = sizeof *derivation.translations;
        derivation.translations = memory_allocate(source->stacks.count, row_size);
        memset(derivation.translations + 1, 0xff, (source->stacks.count - 1) * row_size);
        if (derivation.filtered.is_own) {
            derivation.callees = own_callees(source, derivation.filtered.is_own);
            derivation.callee_names = memory_allocate(source->functions.count, sizeof(string_id));
            facts_set_number(derivation.result, FACT_OWN_ONLY, UNIT_COUNT, 1);
        }
        derive_samples(&derivation);
        derive_spans(&derivation);
        derive_code(&derivation);
        if (selection->filters.count > 0)
            facts_set_number(derivation.result, FACT_UNFILTERED_TOTAL, metrics_unit(source, metric),
                             profile_total(source, metric));
        builder_drop_indexes(derivation.result);
    }
    free(derivation.translations);
    free(derivation.callees);
    free(derivation.callee_names);
    VECTOR_FREE(&derivation.pending);
    filter_result_free(&derivation.filtered);
    return derivation.result;
}

static bool changes_nothing(const struct profile *source, const struct selection *selection)
{
    unsigned moving_flags = selection->frames == FRAMES_MIXED ? FUNCTION_PLUMBING : 0;
    for (size_t i = 0; i < source->metrics.count && !selection->keeps_allocators; i++)
        moving_flags |= metrics_is_memory(source, i) ? FUNCTION_ALLOCATOR : 0;
    VECTOR_EACH(&source->functions, function) {
        if (function->flags & moving_flags)
            return false;
    }
    return selection->filters.count == 0 &&
           (selection->frames == FRAMES_MIXED || selection->frames == FRAMES_ALL);
}

struct profile *selection_consume(struct profile *source, const struct selection *selection,
                                  struct error *error)
{
    bool is_unchanged = changes_nothing(source, selection);
    if (is_unchanged && metrics_choose(source, selection->metric, &source->default_metric, error))
        return source;
    struct profile *result = is_unchanged ? NULL : selection_derive(source, selection, error);
    if (result) {
        VECTOR_EACH(&source->arena.blocks, block)
            VECTOR_PUSH(&result->arena.blocks, *block);
        source->arena.blocks.count = 0;
    }
    profile_free(source);
    return result;
}
