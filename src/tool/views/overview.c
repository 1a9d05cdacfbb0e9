#include "tool/views/overview.h"

#include <string.h>

#include "tool/analysis/labels.h"
#include "tool/analysis/merge.h"
#include "tool/analysis/metrics.h"
#include "tool/analysis/ranking.h"
#include "tool/model/facts.h"
#include "tool/model/language.h"
#include "tool/model/quality.h"
#include "tool/util/units.h"
#include "tool/views/heap_curve.h"

enum {
    TITLE_COLUMNS = 9,
    MOST_STATES = 8,
};

void overview_print_line(const struct terminal *terminal, const char *title, const char *format,
                         ...)
{
    struct buffer text = { 0 };
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    enum style style = strcmp(title, "warning") == 0 ? STYLE_RED
                       : strcmp(title, "hint") == 0  ? STYLE_YELLOW
                                                     : STYLE_CYAN;
    if (text.size > 0)
        terminal_say_titled(terminal, style, title, TITLE_COLUMNS, text.bytes);
    buffer_free(&text);
}

/* Adds a part to a list with commas. */
PRINTF_LIKE(2) static void add_part(struct buffer *list, const char *format, ...)
{
    buffer_add_string(list, list->size ? ", " : "");
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(list, format, arguments);
    va_end(arguments);
}

static void print_list(const struct terminal *terminal, const char *title, struct buffer *list)
{
    overview_print_line(terminal, title, "%s", buffer_string(list));
    buffer_free(list);
}

static void add_fact(struct buffer *list, const struct profile *profile, const char *name,
                     const char *unit, const char *words)
{
    const struct fact *fact = facts_find(profile, name);
    if (fact)
        add_part(list, "%s %s", units_value(fact->number, unit).text, words);
}

static void print_resources(const struct terminal *terminal, const struct profile *profile)
{
    struct buffer list = { 0 };
    add_fact(&list, profile, FACT_WALL, UNIT_NANOSECONDS, "wall");
    add_fact(&list, profile, FACT_USER, UNIT_NANOSECONDS, "user");
    add_fact(&list, profile, FACT_SYSTEM, UNIT_NANOSECONDS, "system");
    print_list(terminal, "time", &list);
    add_fact(&list, profile, FACT_PEAK_RESIDENT, UNIT_BYTES, "peak resident");
    add_fact(&list, profile, FACT_MINOR_FAULTS, UNIT_COUNT, "minor page faults");
    add_fact(&list, profile, FACT_MAJOR_FAULTS, UNIT_COUNT, "major");
    print_list(terminal, "memory", &list);
}

static void print_quality(const struct terminal *terminal, const struct profile *profile)
{
    struct quality quality = quality_measure(profile);
    struct buffer list = { 0 };
    if (quality.samples >= 0)
        add_part(&list, "%s sample%s", units_count(quality.samples).text,
                 quality.samples == 1 ? "" : "s");
    if (quality.rate_hz >= 0)
        buffer_format(&list, " at %s Hz",
                      units_count((int64_t)LESSER(quality.rate_hz + 0.5, 1e18)).text);
    if (quality.lost_samples > 0 || (quality.lost_samples == 0 && quality.samples >= 0))
        add_part(&list, "%s lost", units_count(quality.lost_samples).text);
    if (profile->samples.count > 0 && !profile->has_edges_only)
        add_part(&list, "%.1f%% incomplete stacks", quality.incomplete.percent);
    if (profile->samples.count > 0)
        add_part(&list, "%.1f%% unnamed leaves", quality.unnamed.percent);
    print_list(terminal, "quality", &list);
}

static void print_categories(const struct terminal *terminal, const struct profile *profile)
{
    if (metrics_is_memory(profile, profile->default_metric))
        return;
    /* Shares of the wall time would shrink with every idle thread. */
    int cpu = profile_find_metric(profile, "cpu");
    bool has_waits = cpu >= 0 && profile_find_metric(profile, "wall") >= 0;
    size_t metric = has_waits ? (size_t)cpu : profile->default_metric;
    int64_t sums[CATEGORY_COUNT] = { 0 };
    for (size_t i = 0; i < profile->samples.count; i++)
        sums[profile->stacks.items[profile->samples.items[i].stack].category] +=
            profile_sample_values(profile, i)[metric];
    int64_t whole = profile_total(profile, metric);
    int64_t gc = sums[CATEGORY_GC_MARKING] + sums[CATEGORY_GC_SWEEPING] + sums[CATEGORY_GC_OTHER];
    bool is_traced = metrics_find_calls(profile) >= 0;
    const struct language *language = !is_traced && whole ? language_recorded(profile) : NULL;
    struct buffer list = { 0 };
    if (language || gc)
        add_part(&list, "%.1f%% GC", units_percent(gc, whole));
    if (language || sums[CATEGORY_JIT_CODE])
        add_part(&list, "%.1f%% JIT code", units_percent(sums[CATEGORY_JIT_CODE], whole));
    if (sums[CATEGORY_JIT_COMPILING])
        add_part(&list, "%.1f%% JIT compiling", units_percent(sums[CATEGORY_JIT_COMPILING], whole));
    if (language)
        add_part(&list, "%.1f%% interpreted", units_percent(sums[CATEGORY_INTERPRETED], whole));
    if (has_waits && list.size)
        buffer_add_string(&list, " (of the CPU time)");
    print_list(terminal, language ? language->name : "runtime", &list);
}

void overview_print_states(const struct terminal *terminal, const struct profile *profile,
                           const char *title)
{
    int wall = profile_find_metric(profile, "wall");
    if (wall < 0 || !labels_exist(profile, LABEL_STATE))
        return;
    struct profile by_wall = *profile;
    by_wall.default_metric = wall;
    struct ranking states =
        ranking_create(&by_wall, (struct grouping_key){ BY_LABEL, LABEL_STATE }, RANK_BY_SELF);
    struct buffer list = { 0 };
    for (size_t i = 0; i < LESSER(states.rows.count, MOST_STATES) &&
                       states.rows.items[i].cost.self >= states.whole / 1000;
         i++)
        add_part(&list, "%.1f%% %s", units_percent(states.rows.items[i].cost.self, states.whole),
                 states.rows.items[i].name);
    print_list(terminal, title, &list);
    ranking_free(&states);
}

/* Adds the metric's total, if the profile has it, as `format` says. */
static void add_total(struct buffer *list, const struct profile *profile, const char *name,
                      const char *format)
{
    int metric = profile_find_metric(profile, name);
    if (metric >= 0)
        buffer_format(
            list, format + (list->size ? 0 : strspn(format, ", ")),
            units_value(profile_total(profile, metric), metrics_unit(profile, metric)).text);
}

static void add_if_estimated(struct buffer *list, const struct profile *profile, const char *name)
{
    int metric = profile_find_metric(profile, name);
    if (metric >= 0 && metrics_have(profile, metric, METRIC_ESTIMATED))
        buffer_add_string(list, " (estimates from samples; --exact counts all)");
}

static void print_peaks(const struct terminal *terminal, const struct profile *profile)
{
    int metric = profile_find_metric(profile, "peak_bytes");
    if (metric < 0)
        return;
    int64_t tracked = profile_total(profile, metric);
    int64_t resident = facts_number(profile, FACT_PEAK_RESIDENT, -1);
    struct buffer list = { 0 };
    add_part(&list, "%s tracked", units_bytes(tracked).text);
    if (facts_number(profile, FACT_MERGED_RUNS, 1) > 1) {
        buffer_add_string(&list, ", summed over the runs");
    } else if (resident >= 0 && tracked >= 0) {
        add_part(&list, "%s resident: ", units_bytes(resident).text);
        buffer_format(
            &list,
            resident >= tracked
                ? "the other %s is code, stacks, mapped files and what the allocator keeps"
            : profile->processes.count > 2
                ? "%s more, since resident is the largest process alone, and pages may be untouched"
                : "%s was allocated but not touched, or was swapped out",
            units_bytes(llabs(resident - tracked)).text);
    }
    print_list(terminal, "peak", &list);
}

static void print_counts(const struct terminal *terminal, const struct profile *profile)
{
    struct buffer list = { 0 };
    add_total(&list, profile, "alloc_bytes", "%s allocated");
    add_total(&list, profile, "alloc_count", " in %s blocks");
    add_total(&list, profile, "temporary_count", ", %s of them temporary");
    add_total(&list, profile, "live_bytes", ", %s live at the end");
    if (facts_find(profile, FACT_SAMPLED_BLOCKS))
        buffer_format(&list, " (exact, but for estimates of blocks of %s)",
                      facts_text(profile, FACT_SAMPLED_BLOCKS));
    else
        add_if_estimated(&list, profile, "alloc_bytes");
    print_list(terminal, "heap", &list);
    print_peaks(terminal, profile);
    heap_curve_describe(terminal, profile, &list);
    print_list(terminal, "live", &list);

    add_total(&list, profile, "objects", "%s allocated");
    add_total(&list, profile, "retained_objects", ", %s retained at the end");
    add_total(&list, profile, "retained_bytes", " in %s");
    add_if_estimated(&list, profile, "objects");
    print_list(terminal, "objects", &list);

    add_total(&list, profile, "instructions", "%s instructions");
    add_total(&list, profile, "calls", ", %s calls");
    add_fact(&list, profile, FACT_TRACING_COST, UNIT_NANOSECONDS,
             "of tracing cost taken out of the times");
    print_list(terminal, "counted", &list);
}

void overview_print(const struct terminal *terminal, const struct profile *profile)
{
    print_resources(terminal, profile);
    if (profile->metrics.count == 0)
        return;
    print_quality(terminal, profile);
    print_categories(terminal, profile);
    overview_print_states(terminal, profile, "threads");
    print_counts(terminal, profile);
}
