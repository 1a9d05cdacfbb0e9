#include "tool/views/info.h"

#include <string.h>
#include <time.h>

#include "tool/analysis/labels.h"
#include "tool/analysis/metrics.h"
#include "tool/model/facts.h"
#include "tool/util/units.h"
#include "tool/views/overview.h"
#include "tool/views/table.h"

enum { MOST_LISTED = 20 };

static bool is_in_overview(const char *fact)
{
    static const char *const names[] = {
        FACT_COMMAND,       FACT_WALL,         FACT_USER,         FACT_SYSTEM,
        FACT_PEAK_RESIDENT, FACT_MINOR_FAULTS, FACT_MAJOR_FAULTS, FACT_LOST_SAMPLES,
        FACT_TRACING_COST,  FACT_STARTED,
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(fact, names[i]) == 0)
            return true;
    }
    return false;
}

static void print_run(const struct terminal *terminal, const struct profile *profile)
{
    const char *command = facts_text(profile, FACT_COMMAND);
    overview_print_line(terminal, "command", "%s", command ? command : "");
    time_t started = facts_number(profile, FACT_STARTED, 0) / NS_PER_SECOND;
    struct tm local;
    char date[64];
    if (started && localtime_r(&started, &local) && strftime(date, sizeof date, "%F %T %z", &local))
        overview_print_line(terminal, "started", "%s", date);
    struct buffer list = { 0 };
    VECTOR_EACH(&profile->facts, fact) {
        const char *name = profile_string(profile, fact->name);
        if (!is_in_overview(name))
            buffer_format(&list, "%s%s=%s", list.size ? ", " : "", name,
                          fact->unit
                              ? units_value(fact->number, profile_string(profile, fact->unit)).text
                              : profile_string(profile, fact->text));
    }
    overview_print_line(terminal, "facts", "%s", buffer_string(&list));
    buffer_free(&list);
}

static void print_contents(const struct terminal *terminal, const struct profile *profile)
{
    const struct {
        size_t count;
        const char *one, *many;
    } parts[] = {
        { profile->processes.count - 1, "process", "processes" },
        { profile->threads.count - 1, "thread", "threads" },
        { profile->functions.count - 1, "function", "functions" },
        { profile->has_edges_only ? 0 : profile->samples.count, "stack", "stacks" },
        { profile->edges.count, "call site but no stacks", "call sites but no stacks" },
        { profile->events.count, "timeline event", "timeline events" },
        { profile->code.count, "piece of machine code", "pieces of machine code" },
    };
    struct buffer list = { 0 };
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].count)
            buffer_format(&list, "%s%s %s", list.size ? ", " : "",
                          units_count((int64_t)parts[i].count).text,
                          parts[i].count == 1 ? parts[i].one : parts[i].many);
    }
    overview_print_line(terminal, "holds", "%s", buffer_string(&list));
    buffer_resize(&list, 0);
    string_id *keys = labels_keys(profile);
    for (size_t i = 0; keys[i]; i++)
        buffer_format(&list, "%s%s", i ? ", " : "", profile_string(profile, keys[i]));
    overview_print_line(terminal, "labels", "%s", buffer_string(&list));
    free(keys);
    buffer_free(&list);
}

static void print_table(const struct terminal *terminal, struct table *table, size_t count)
{
    if (count > 0)
        fputc('\n', terminal->stream);
    size_t shown = table->cells.count / table->columns.count;
    table_print(table, terminal);
    if (shown < count)
        terminal_say(terminal, STYLE_DIM, "%s more; --json lists all",
                     units_count((int64_t)(count - shown)).text);
}

static void print_metrics(const struct terminal *terminal, const struct profile *profile)
{
    struct table table = { 0 };
    table_add_column(&table, "metric", COLUMN_NAME);
    table_add_column(&table, "total", COLUMN_NUMBER);
    table_add_column(&table, "", COLUMN_REMARK);
    for (size_t i = 0; i < profile->metrics.count; i++) {
        const char *kind = metrics_have(profile, i, METRIC_ESTIMATED) ? "estimated"
                           : metrics_have(profile, i, METRIC_EXACT)   ? "exact"
                                                                      : "";
        table_add(&table, STYLE_PLAIN, metrics_name(profile, i));
        table_add(&table, STYLE_PLAIN,
                  units_value(profile_total(profile, i), metrics_unit(profile, i)).text);
        table_add_format(&table, STYLE_DIM, "%s%s", kind,
                         i != profile->default_metric ? ""
                         : *kind                      ? ", default"
                                                      : "default");
    }
    print_table(terminal, &table, profile->metrics.count);
}

static void print_modules(const struct terminal *terminal, const struct profile *profile)
{
    struct table table = { 0 };
    table_add_column(&table, "module", COLUMN_NAME);
    table_add_column(&table, "build id", COLUMN_REMARK);
    for (size_t i = 1; i < LESSER(profile->modules.count, MOST_LISTED + 1); i++) {
        const struct module *module = &profile->modules.items[i];
        table_add(&table, STYLE_PLAIN,
                  profile_string(profile, module->path ? module->path : module->name));
        table_add(&table, STYLE_DIM, profile_string(profile, module->build_id));
    }
    print_table(terminal, &table, profile->modules.count - 1);
}

static void print_markers(const struct terminal *terminal, const struct profile *profile)
{
    struct table table = { 0 };
    table_add_column(&table, "at", COLUMN_NUMBER);
    table_add_column(&table, "marker", COLUMN_NAME);
    table_add_column(&table, "thread", COLUMN_REMARK);
    for (size_t i = 0; i < LESSER(profile->markers.count, MOST_LISTED); i++) {
        const struct marker *marker = &profile->markers.items[i];
        table_add(&table, STYLE_PLAIN, units_time(marker->time_ns).text);
        table_add(&table, STYLE_PLAIN, profile_string(profile, marker->name));
        table_add(&table, STYLE_DIM,
                  profile_string(profile, profile->threads.items[marker->thread].name));
    }
    print_table(terminal, &table, profile->markers.count);
}

void info_print(const struct terminal *terminal, const struct profile *profile)
{
    print_run(terminal, profile);
    overview_print(terminal, profile);
    print_contents(terminal, profile);
    overview_print_hints(terminal, profile);
    print_metrics(terminal, profile);
    print_modules(terminal, profile);
    print_markers(terminal, profile);
}
