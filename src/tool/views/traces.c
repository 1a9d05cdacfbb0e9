#include "tool/views/traces.h"

#include "tool/analysis/metrics.h"
#include "tool/analysis/short_names.h"
#include "tool/util/escape.h"
#include "tool/util/units.h"
#include "tool/util/word_map.h"

struct trace {
    stack_id stack;
    labels_id labels;
    int64_t value;
};

typedef VECTOR(struct trace) trace_list;

static int heaviest_first(const void *left_item, const void *right_item)
{
    const struct trace *left = left_item;
    const struct trace *right = right_item;
    return left->value != right->value ? COMPARE(llabs(right->value), llabs(left->value))
                                       : COMPARE(word_pair(left->stack, left->labels),
                                                 word_pair(right->stack, right->labels));
}

static trace_list find_traces(const struct profile *profile)
{
    /* For each stack, the first that has the same functions. */
    stack_id *firsts = memory_allocate(profile->stacks.count, sizeof *firsts);
    struct word_map known = { 0 };
    for (stack_id id = 1; id < profile->stacks.count; id++) {
        const struct frame *frame = profile_leaf(profile, id);
        uint64_t *first = word_map_at(&known, word_pair(firsts[profile->stacks.items[id].parent],
                                                        frame->function << 1 | frame->is_inlined));
        firsts[id] = *first = *first ? *first : id;
    }
    word_map_free(&known);
    trace_list traces = { 0 };
    VECTOR_RESERVE(&traces, 1);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        struct trace trace = { firsts[sample->stack], sample->labels };
        int64_t value = profile_sample_values(profile, i)[profile->default_metric];
        if (!value)
            continue;
        uint64_t *index = word_map_at(&known, word_pair(trace.stack, trace.labels));
        *index = *index ? *index : VECTOR_PUSH(&traces, trace) + 1;
        traces.items[*index - 1].value += value;
    }
    word_map_free(&known);
    free(firsts);
    VECTOR_SORT(&traces, heaviest_first);
    return traces;
}

static void print_row(const struct terminal *terminal, const char *lead, struct buffer *text)
{
    struct buffer plain = { 0 };
    escape_plain(&plain, buffer_string(text));
    fprintf(terminal->stream, "%10s   %s\n", lead, buffer_string(&plain));
    buffer_free(&plain);
    buffer_free(text);
}

static void print_trace(const struct terminal *terminal, const struct profile *profile,
                        struct trace trace)
{
    struct buffer text = { 0 };
    for (labels_id id = trace.labels; id; id = profile->labels.items[id].rest) {
        buffer_format(&text, "%s=%s", profile_string(profile, profile->labels.items[id].key),
                      profile_string(profile, profile->labels.items[id].value));
        print_row(terminal, "label", &text);
    }
    stack_id stack = trace.stack;
    do {
        short_names_add_function(&text, profile, profile_leaf(profile, stack)->function);
        buffer_add_string(&text, !stack                                     ? "[no stack]"
                                 : profile_leaf(profile, stack)->is_inlined ? " (inlined)"
                                                                            : "");
        print_row(
            terminal,
            stack == trace.stack
                ? units_value(trace.value, metrics_unit(profile, profile->default_metric)).text
                : "",
            &text);
        stack = profile->stacks.items[stack].parent;
    } while (stack);
    fputc('\n', terminal->stream);
}

bool traces_print(const struct terminal *terminal, const struct profile *profile, size_t limit,
                  struct error *error)
{
    if (profile->has_edges_only)
        return error_set(error, "this profile has calls between functions but no stacks; record "
                                "one with chiri record, or use peek");
    trace_list traces = find_traces(profile);
    size_t shown = limit ? LESSER(limit, traces.count) : traces.count;
    for (size_t i = 0; i < shown; i++)
        print_trace(terminal, profile, traces.items[i]);
    if (shown < traces.count)
        terminal_say(terminal, STYLE_DIM, "%s more; traces 0 shows all",
                     units_count((int64_t)(traces.count - shown)).text);
    VECTOR_FREE(&traces);
    return true;
}
