#include "tool/analysis/labels.h"
#include "tool/analysis/metrics.h"
#include "tool/model/quality.h"
#include "tool/util/json_writer.h"
#include "tool/views/info.h"

static void add_metrics(struct buffer *json, const struct profile *profile)
{
    json_open_array(json, "metrics");
    for (size_t i = 0; i < profile->metrics.count; i++) {
        json_open_object(json, NULL);
        json_add_text(json, "name", metrics_name(profile, i));
        json_add_text(json, "unit", metrics_unit(profile, i));
        json_add_integer(json, "total", profile_total(profile, i));
        json_add_bool(json, "default", i == profile->default_metric);
        json_add_bool(json, "estimated", metrics_have(profile, i, METRIC_ESTIMATED));
        json_add_bool(json, "exact", metrics_have(profile, i, METRIC_EXACT));
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_facts(struct buffer *json, const struct profile *profile)
{
    json_open_object(json, "facts");
    VECTOR_EACH(&profile->facts, fact) {
        const char *name = profile_string(profile, fact->name);
        if (fact->unit)
            json_add_integer(json, name, fact->number);
        else
            json_add_text(json, name, profile_string(profile, fact->text));
    }
    json_close_object(json);
}

static void add_quality(struct buffer *json, const struct profile *profile)
{
    struct quality quality = quality_measure(profile);
    json_open_object(json, "quality");
    if (quality.samples >= 0)
        json_add_integer(json, "samples", quality.samples);
    if (quality.lost_samples >= 0)
        json_add_integer(json, "lost_samples", quality.lost_samples);
    if (quality.rate_hz >= 0)
        json_add_real(json, "rate_hz", quality.rate_hz);
    json_add_real(json, "incomplete_percent", quality.incomplete.percent);
    json_add_real(json, "unnamed_percent", quality.unnamed.percent);
    json_close_object(json);
    json_add_bool(json, "has_stacks", !profile->has_edges_only);
}

static void add_threads(struct buffer *json, const struct profile *profile)
{
    json_open_array(json, "threads");
    for (size_t i = 1; i < profile->threads.count; i++) {
        const struct thread *thread = &profile->threads.items[i];
        const struct process *process = &profile->processes.items[thread->process];
        json_open_object(json, NULL);
        json_add_integer(json, "tid", thread->tid);
        json_add_text(json, "name", profile_string(profile, thread->name));
        json_add_integer(json, "pid", process->pid);
        json_add_text(json, "process", profile_string(profile, process->name));
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_modules(struct buffer *json, const struct profile *profile)
{
    json_open_array(json, "modules");
    for (size_t i = 1; i < profile->modules.count; i++) {
        const struct module *module = &profile->modules.items[i];
        json_open_object(json, NULL);
        json_add_text(json, "name", profile_string(profile, module->name));
        json_add_text(json, "path", profile_string(profile, module->path));
        json_add_text(json, "build_id", profile_string(profile, module->build_id));
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_labels_and_markers(struct buffer *json, const struct profile *profile)
{
    string_id *keys = labels_keys(profile);
    json_open_array(json, "labels");
    for (size_t i = 0; keys[i]; i++)
        json_add_text(json, NULL, profile_string(profile, keys[i]));
    json_close_array(json);
    free(keys);
    json_open_array(json, "markers");
    VECTOR_EACH(&profile->markers, marker) {
        json_open_object(json, NULL);
        json_add_text(json, "name", profile_string(profile, marker->name));
        json_add_integer(json, "time_ns", marker->time_ns);
        json_add_integer(json, "tid", profile->threads.items[marker->thread].tid);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_points(struct buffer *json, const struct profile *profile)
{
    json_open_array(json, "points");
    VECTOR_EACH(&profile->points, point) {
        json_open_object(json, NULL);
        json_add_text(json, "name", profile_string(profile, point->name));
        json_add_integer(json, "pid", profile->processes.items[point->process].pid);
        json_add_integer(json, "time_ns", point->time_ns);
        json_add_integer(json, "value", point->value);
        json_add_text(json, "unit", profile_string(profile, point->unit));
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_notes(struct buffer *json, const struct profile *profile)
{
    json_open_array(json, "notes");
    VECTOR_EACH(&profile->notes, note) {
        json_open_object(json, NULL);
        json_add_text(json, "level", note->level == NOTE_WARNING ? "warning" : "hint");
        json_add_text(json, "text", profile_string(profile, note->text));
        json_close_object(json);
    }
    json_close_array(json);
}

void info_print_json(FILE *stream, const struct profile *profile)
{
    struct buffer json = { 0 };
    json_open_object(&json, NULL);
    add_metrics(&json, profile);
    add_facts(&json, profile);
    add_quality(&json, profile);
    add_threads(&json, profile);
    add_modules(&json, profile);
    add_labels_and_markers(&json, profile);
    add_points(&json, profile);
    add_notes(&json, profile);
    json_close_object(&json);
    json_print(&json, stream);
}
