#include "tool/views/summary.h"

#include <string.h>

#include "tool/analysis/metrics.h"
#include "tool/analysis/selection.h"
#include "tool/model/facts.h"
#include "tool/util/escape.h"
#include "tool/util/units.h"
#include "tool/views/overview.h"
#include "tool/views/report.h"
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
                             const char *path, bool suggests_own)
{
    if (suggests_own)
        suggest(terminal, "next", "report --own", NULL, path);
    suggest(terminal, suggests_own ? "" : "next",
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

void summary_print(FILE *stream, const struct profile *profile, const char *path)
{
    struct terminal terminal = terminal_of(stream);
    struct error error;
    struct profile *shown = selection_derive(profile, &(struct selection){ 0 }, &error);
    bool has_rows = shown && profile_total(shown, shown->default_metric) != 0;
    fputc('\n', stream);
    terminal_say(&terminal, STYLE_BOLD, "chiri: wrote %s", path);
    overview_print(&terminal, profile);
    bool has_own_lines = has_rows && summary_print_lines(&terminal, profile, shown);
    if (has_rows)
        print_top(&terminal, shown);
    overview_print_advice(&terminal, profile);
    if (has_rows)
        suggest_commands(&terminal, shown, path, has_own_lines);
    profile_free(shown);
}
