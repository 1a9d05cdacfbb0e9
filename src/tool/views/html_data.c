#include "tool/views/html_data.h"

#include <stdio.h>
#include <string.h>

#include "tool/analysis/inlining.h"
#include "tool/analysis/metrics.h"
#include "tool/analysis/own.h"
#include "tool/analysis/sampling.h"
#include "tool/analysis/startup.h"
#include "tool/analysis/tally.h"
#include "tool/util/escape.h"
#include "tool/util/json_writer.h"
#include "tool/views/html_spans.h"
#include "tool/views/overview.h"

/* The timeline has no use for nanoseconds, and they would be most of a page's size. */
enum { NS_PER_STORED_TIME = 1000 };

struct column {
    struct html_data *data;
    bool is_delta; /* each number is stored as its difference from the one before */
    int64_t previous;
};

static struct column column_begin(struct html_data *data, const char *name, size_t count,
                                  bool is_delta)
{
    json_open_array(&data->json, NULL);
    json_add_text(&data->json, NULL, name);
    json_add_integer(&data->json, NULL, (int64_t)count);
    json_add_bool(&data->json, NULL, is_delta);
    json_close_array(&data->json);
    return (struct column){ .data = data, .is_delta = is_delta };
}

static void column_add(struct column *column, int64_t value)
{
    buffer_add_sleb(&column->data->columns, column->is_delta ? value - column->previous : value);
    column->previous = value;
}

/* A column with `value`, an expression of `row`, for each row of a table. */
#define ADD_COLUMN(data, name, table, is_delta, value)                             \
    do {                                                                           \
        struct column column = column_begin(data, name, (table)->count, is_delta); \
        VECTOR_EACH(table, row)                                                    \
            column_add(&column, (value));                                          \
    } while (0)

/* The bits are ROLE of viewer/profile.js. */
static void add_roles(struct html_data *data, const struct profile *profile)
{
    uint8_t *inlining = inlining_of_functions(profile);
    bool *is_own = own_functions(profile);
    bool *is_startup = startup_functions(profile);
    struct column column = column_begin(data, "function.role", profile->functions.count, false);
    for (size_t i = 0; i < profile->functions.count; i++)
        column_add(&column, inlining[i] | is_own[i] << 2 | is_startup[i] << 3);
    free(is_startup);
    free(is_own);
    free(inlining);
}

/* Frames and edges refer to one function for each row of a report. */
static void add_stacks(struct html_data *data, const struct profile *profile,
                       const struct grouping *grouping)
{
    uint32_t *group_of = grouping_of_functions(profile, grouping);
    const struct group *groups = grouping->groups.items;
    ADD_COLUMN(data, "function.name", &profile->functions, true, row->name);
    ADD_COLUMN(data, "function.module", &profile->functions, false,
               profile->modules.items[row->module].name);
    ADD_COLUMN(data, "function.file", &profile->functions, false, row->file);
    ADD_COLUMN(data, "function.line", &profile->functions, false, row->first_line);
    ADD_COLUMN(data, "function.kind", &profile->functions, false, row->kind);
    ADD_COLUMN(data, "function.flags", &profile->functions, false, row->flags);
    ADD_COLUMN(data, "frame.function", &profile->frames, true,
               groups[group_of[row->function]].function);
    ADD_COLUMN(data, "frame.file", &profile->frames, false, row->file);
    ADD_COLUMN(data, "frame.line", &profile->frames, false, row->line);
    ADD_COLUMN(data, "frame.inlined", &profile->frames, false, row->is_inlined);
    ADD_COLUMN(data, "stack.parent", &profile->stacks, true, row->parent);
    ADD_COLUMN(data, "stack.frame", &profile->stacks, false, row->frame);
    ADD_COLUMN(data, "stack.category", &profile->stacks, false, row->category);
    ADD_COLUMN(data, "edge.caller", &profile->edges, false, row->caller);
    ADD_COLUMN(data, "edge.callee", &profile->edges, false, groups[group_of[row->callee]].function);
    ADD_COLUMN(data, "edge.calls", &profile->edges, false, row->calls);
    free(group_of);
}

static void add_samples(struct html_data *data, const struct profile *profile)
{
    ADD_COLUMN(data, "process.pid", &profile->processes, false, row->pid);
    ADD_COLUMN(data, "process.name", &profile->processes, false, row->name);
    ADD_COLUMN(data, "thread.process", &profile->threads, false, row->process);
    ADD_COLUMN(data, "thread.tid", &profile->threads, true, row->tid);
    ADD_COLUMN(data, "thread.name", &profile->threads, false, row->name);
    ADD_COLUMN(data, "labels.rest", &profile->labels, false, row->rest);
    ADD_COLUMN(data, "labels.key", &profile->labels, false, row->key);
    ADD_COLUMN(data, "labels.value", &profile->labels, false, row->value);
    ADD_COLUMN(data, "sample.stack", &profile->samples, true, row->stack);
    ADD_COLUMN(data, "sample.thread", &profile->samples, false, row->thread);
    ADD_COLUMN(data, "sample.labels", &profile->samples, false, row->labels);
}

static void add_values(struct html_data *data, const struct html_run *run)
{
    const struct profile *profile = run->profile;
    for (size_t i = 0; i < run->metric_count; i++) {
        char name[48];
        snprintf(name, sizeof name, "sample.value%zu", i);
        ADD_COLUMN(data, name, &profile->samples, false,
                   profile_sample_values(profile, row - profile->samples.items)[run->metrics[i]]);
        snprintf(name, sizeof name, "edge.value%zu", i);
        ADD_COLUMN(data, name, &profile->edges, false,
                   profile_edge_values(profile, row - profile->edges.items)[run->metrics[i]]);
        if (!run->source)
            continue;
        struct sampling sampling = sampling_of(run->source, run->metrics[i]);
        snprintf(name, sizeof name, "sample.count%zu", i);
        ADD_COLUMN(data, name, &profile->samples, false,
                   sampling_count(&sampling, profile, row - profile->samples.items));
    }
}

/* Without stacks, what each function's callees cost takes the whole graph of calls to work out. */
static void add_callee_costs(struct html_data *data, const struct html_run *run,
                             const struct grouping *grouping)
{
    struct grouping graph = run->profile->has_edges_only ? *grouping : (struct grouping){ 0 };
    ADD_COLUMN(data, "callees.function", &graph.groups, true, row->function);
    for (size_t i = 0; i < run->metric_count; i++) {
        char name[48];
        snprintf(name, sizeof name, "callees.value%zu", i);
        struct column column = column_begin(data, name, graph.groups.count, false);
        struct cost *costs =
            graph.groups.count ? tally_groups(run->profile, &graph, run->metrics[i]) : NULL;
        for (size_t group = 0; costs && group < graph.groups.count; group++)
            column_add(&column, costs[group].total - costs[group].self);
        free(costs);
    }
}

static void add_timeline(struct html_data *data, const struct profile *profile)
{
    ADD_COLUMN(data, "event.time", &profile->events, true, row->time_ns / NS_PER_STORED_TIME);
    ADD_COLUMN(data, "event.value", &profile->events, false, row->value);
    ADD_COLUMN(data, "event.sample", &profile->events, false, row->sample);
    ADD_COLUMN(data, "marker.time", &profile->markers, true, row->time_ns / NS_PER_STORED_TIME);
    ADD_COLUMN(data, "marker.thread", &profile->markers, false, row->thread);
    ADD_COLUMN(data, "marker.name", &profile->markers, false, row->name);
    ADD_COLUMN(data, "point.time", &profile->points, true, row->time_ns / NS_PER_STORED_TIME);
    ADD_COLUMN(data, "point.value", &profile->points, false, row->value);
    ADD_COLUMN(data, "point.process", &profile->points, false, row->process);
    ADD_COLUMN(data, "point.name", &profile->points, false, row->name);
    ADD_COLUMN(data, "point.unit", &profile->points, false, row->unit);
}

static int64_t depth_of_span(const struct profile *profile, labels_id labels)
{
    int64_t depth = 0;
    for (; labels; labels = profile->labels.items[labels].rest)
        depth +=
            strcmp(profile_string(profile, profile->labels.items[labels].key), LABEL_SPAN) == 0;
    return depth;
}

static void add_spans(struct html_data *data, const struct profile *profile)
{
    ADD_COLUMN(data, "span.time", &profile->spans, true, row->time_ns / NS_PER_STORED_TIME);
    ADD_COLUMN(data, "span.duration", &profile->spans, false, row->duration_ns);
    ADD_COLUMN(data, "span.thread", &profile->spans, false, row->thread);
    ADD_COLUMN(data, "span.labels", &profile->spans, false, row->labels);
    ADD_COLUMN(data, "span.name", &profile->spans, false,
               profile_label(profile, row->labels, LABEL_SPAN));
    ADD_COLUMN(data, "span.depth", &profile->spans, false, depth_of_span(profile, row->labels));
    ADD_COLUMN(data, "repeat.span", &profile->span_repeats, true, row->span);
    ADD_COLUMN(data, "repeat.name", &profile->span_repeats, false, row->name);
    ADD_COLUMN(data, "repeat.count", &profile->span_repeats, false, row->count);
}

void html_data_add_text(struct buffer *json, const char *key, const char *text)
{
    struct buffer plain = { 0 };
    escape_plain(&plain, text);
    json_add_text(json, key, buffer_string(&plain));
    buffer_free(&plain);
}

static void add_metrics(struct buffer *json, const struct html_run *run)
{
    const struct profile *profile = run->profile;
    json_open_array(json, "metrics");
    for (size_t i = 0; i < run->metric_count; i++) {
        uint32_t metric = run->metrics[i];
        json_open_object(json, NULL);
        html_data_add_text(json, "name", metrics_name(profile, metric));
        html_data_add_text(json, "unit", metrics_unit(profile, metric));
        json_add_integer(json, "flags", profile->metrics.items[metric].flags);
        json_add_bool(json, "isMemory", metrics_is_memory(profile, metric));
        json_add_integer(json, "countUnit",
                         run->source ? sampling_of(run->source, metric).unit : 0);
        json_close_object(json);
    }
    json_close_array(json);
    json_add_integer(json, "timelineMetric", profile->timeline_metric);
}

static void add_facts(struct buffer *json, const struct profile *profile)
{
    json_open_array(json, "facts");
    VECTOR_EACH(&profile->facts, fact) {
        json_open_object(json, NULL);
        html_data_add_text(json, "name", profile_string(profile, fact->name));
        html_data_add_text(json, "text", profile_string(profile, fact->text));
        html_data_add_text(json, "unit", profile_string(profile, fact->unit));
        json_add_integer(json, "number", fact->number);
        json_close_object(json);
    }
    json_close_array(json);
}

/* The same text as the terminal's summary, with its quality line and warnings. */
static void add_overview(struct buffer *json, const struct profile *profile)
{
    char *text = NULL;
    size_t size;
    struct terminal terminal = { .stream = open_memstream(&text, &size), .has_unicode = true };
    if (terminal.stream) {
        if (profile->metrics.count > 0) {
            overview_print(&terminal, profile);
            overview_print_advice(&terminal, profile);
        }
        fclose(terminal.stream);
    }
    json_add_text(json, "overview", text ? text : "");
    free(text);
}

void html_data_add_run(struct html_data *data, const struct html_run *run)
{
    const struct profile *profile = run->profile;
    struct buffer *json = &data->json;
    json_open_object(json, NULL);
    html_data_add_text(json, "title", run->title);
    json_add_bool(json, "hasEdgesOnly", profile->has_edges_only);
    add_metrics(json, run);
    add_facts(json, profile);
    add_overview(json, profile);
    html_spans_add(json, profile);
    json_open_array(json, "strings");
    VECTOR_EACH(&profile->strings, string)
        html_data_add_text(json, NULL, *string);
    json_close_array(json);

    struct grouping grouping = grouping_create(profile, (struct grouping_key){ BY_FUNCTION });
    json_open_array(json, "layout");
    add_stacks(data, profile, &grouping);
    add_roles(data, profile);
    add_samples(data, profile);
    add_values(data, run);
    add_callee_costs(data, run, &grouping);
    add_timeline(data, profile);
    add_spans(data, profile);
    json_close_array(json);
    json_close_object(json);
    grouping_free(&grouping);
}
