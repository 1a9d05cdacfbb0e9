#include "tool/views/summary.h"

#include <string.h>

#include "tool/analysis/metrics.h"
#include "tool/analysis/selection.h"
#include "tool/analysis/spans.h"
#include "tool/model/facts.h"
#include "tool/util/escape.h"
#include "tool/util/units.h"
#include "tool/views/overview.h"
#include "tool/views/report.h"
#include "tool/views/spans.h"
#include "tool/views/summary_lines.h"

enum {
    TOP_ROWS = 10,
    TOP_CLASSES = 5,
    LONGEST_SUGGESTED_NAME = 40,
};

/* Commands are never wrapped, so that they can be pasted. */
static void suggest(const struct terminal *terminal, const char *title, const char *words,
                    const char *argument, const char *path)
{
    struct buffer command = { 0 };
    buffer_format(&command, "chiri %s", words);
    if (argument) {
        buffer_add_byte(&command, ' ');
        escape_shell(&command, argument);
    }
    if (strcmp(path, "profile.chiri") != 0) {
        buffer_add_string(&command, path[0] == '-' ? " ./" : " ");
        escape_shell(&command, path);
    }
    struct terminal unwrapped = *terminal;
    unwrapped.columns = 0;
    overview_print_line(&unwrapped, title, "%s", command.bytes);
    buffer_free(&command);
}

/* The heaviest function whose name is worth typing, or 0. */
static function_id heaviest_function(const struct profile *profile)
{
    struct ranking ranking =
        ranking_create(profile, (struct grouping_key){ BY_FUNCTION }, RANK_BY_SELF);
    function_id found = 0;
    for (size_t i = 0; i < LESSER(ranking.rows.count, 3) && !found; i++) {
        const struct row *row = &ranking.rows.items[i];
        if (profile->functions.items[row->function].kind != FUNCTION_PSEUDO && row->cost.self &&
            row->name[0] != '-' && strlen(row->name) <= LONGEST_SUGGESTED_NAME)
            found = row->function;
    }
    ranking_free(&ranking);
    return found;
}

/* A question that the table did not answer: what the peak was made of, or another mode's metric. */
static const char *other_metric(const struct profile *profile)
{
    static const char *const names[] = { "cpu", "alloc_bytes", "objects", "peak_bytes",
                                         "retained_bytes" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        int metric = profile_find_metric(profile, names[i]);
        if (metric >= 0 && (size_t)metric != profile->default_metric &&
            profile_total(profile, metric))
            return names[i];
    }
    return NULL;
}

static void suggest_commands(const struct terminal *terminal, const struct profile *profile,
                             const char *path, bool suggests_own, const char *title)
{
    if (suggests_own)
        suggest(terminal, title, "report --own", NULL, path);
    suggest(terminal, suggests_own ? "" : title,
            profile->has_edges_only ? "report" : "report --tree", NULL, path);
    const struct function *function = &profile->functions.items[heaviest_function(profile)];
    const struct language *language = language_recorded(profile);
    /* The way to an interpreter's own functions matters more than their code. */
    bool is_interpreters = function->kind == FUNCTION_NATIVE && language;
    bool has_nothing_to_list =
        !function->file && (function->kind == FUNCTION_INTERPRETED || !profile->code.count);
    if (language && !suggests_own && metrics_find_calls(profile) < 0)
        suggest(terminal, "", "report --by line --frames", language->keyword, path);
    if (other_metric(profile))
        suggest(terminal, "", "report --metric", other_metric(profile), path);
    else if (function->name)
        suggest(terminal, "",
                is_interpreters || has_nothing_to_list ? "report --peek"
                : function->file                       ? "annotate"
                                                       : "annotate --asm",
                profile_string(profile, function->name), path);
    suggest(terminal, "", "view", NULL, path);
}

static void print_top(const struct terminal *terminal, const struct profile *profile)
{
    bool is_by_class = strcmp(metrics_name(profile, profile->default_metric), "objects") == 0;
    struct report_options options = { .limit = is_by_class ? TOP_CLASSES : TOP_ROWS,
                                      .is_brief = true };
    struct error error;
    fputc('\n', terminal->stream);
    report_print(terminal, profile, &options, &error);
    fputc('\n', terminal->stream);
}

/* Whether the time outside its spans is that of idle threads: it has requests or jobs, or does most
 * of its computing in spans. */
static bool is_server(const struct profile *profile)
{
    int cpu = profile_find_metric(profile, "cpu");
    if (cpu < 0 || strcmp(metrics_name(profile, profile->default_metric), "wall") != 0 ||
        profile->span_totals.count == 0)
        return false;
    struct span_place *places = spans_places(profile);
    bool has_work = false;
    int64_t inside_ns = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct span_place *place = &places[profile->samples.items[i].labels];
        has_work |= place->is_in_work;
        inside_ns += place->name ? profile_sample_values(profile, i)[cpu] : 0;
    }
    free(places);
    return has_work || inside_ns > profile_total(profile, cpu) / 2;
}

static struct profile *select_shown(const struct profile *profile)
{
    struct selection selection = { 0 };
    if (is_server(profile))
        VECTOR_PUSH(&selection.filters, (struct filter){ FILTER_SPAN, "^" });
    struct profile *shown = selection_derive(profile, &selection, &(struct error){ 0 });
    VECTOR_FREE(&selection.filters);
    return shown;
}

void summary_print(FILE *stream, const struct profile *profile, const char *path)
{
    struct terminal terminal = terminal_of(stream);
    struct profile *shown = select_shown(profile);
    bool has_rows = shown && profile_total(shown, shown->default_metric) != 0;
    fputc('\n', stream);
    terminal_say(&terminal, STYLE_BOLD, "chiri: wrote %s", path);
    const char *span = spans_view_print_summary(&terminal, profile);
    bool is_of_spans = shown && facts_find(shown, FACT_SPANS_CHOSEN);
    if (is_of_spans)
        overview_print_states(&terminal, shown, "in spans");
    overview_print(&terminal, profile);
    bool has_own_lines =
        has_rows && summary_print_lines(&terminal, is_of_spans ? shown : profile, shown);
    if (has_rows)
        print_top(&terminal, shown);
    overview_print_advice(&terminal, profile);
    if (span) {
        suggest(&terminal, "next", "report --span", span, path);
        suggest(&terminal, "", "report --spans", NULL, path);
    }
    if (has_rows)
        suggest_commands(&terminal, shown, path, has_own_lines, span ? "" : "next");
    profile_free(shown);
}
