#include "tool/views/summary.h"

#include <string.h>

#include "tool/analysis/metrics.h"
#include "tool/analysis/pattern.h"
#include "tool/analysis/selection.h"
#include "tool/model/facts.h"
#include "tool/util/escape.h"
#include "tool/util/file.h"
#include "tool/util/units.h"
#include "tool/views/overview.h"
#include "tool/views/report.h"

enum {
    TOP_ROWS = 10,
    TOP_CLASSES = 5,
    TOP_LINES = 3,
    LONGEST_SUGGESTED_NAME = 40,
    CROWDING_PERCENT = 25,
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

/* The pattern of a standard library whose inlined layers crowd the program's own functions out of
 * the table, or NULL. Rust has a std:: too, so the heavier match counts. */
static const char *crowding_library(const struct profile *profile)
{
    static const char *const patterns[] = { "^(std|__gnu_cxx)::",
                                            "^<?(std|core|alloc|hashbrown)::" };
    const char *found = NULL;
    int64_t most = profile_total(profile, profile->default_metric) / 100 * CROWDING_PERCENT;
    for (size_t i = 0; i < COUNT_OF(patterns) && !profile->has_edges_only; i++) {
        struct error error;
        bool *matches = pattern_match_functions(profile, patterns[i], "--hide", &error);
        int64_t sum = 0;
        for (size_t sample = 0; matches && sample < profile->samples.count; sample++) {
            if (matches[profile_leaf(profile, profile->samples.items[sample].stack)->function])
                sum += profile_sample_values(profile, sample)[profile->default_metric];
        }
        free(matches);
        if (sum > most) {
            most = sum;
            found = patterns[i];
        }
    }
    return found;
}

static void suggest_commands(const struct terminal *terminal, const struct profile *profile,
                             const char *path)
{
    suggest(terminal, "next", profile->has_edges_only ? "report" : "report --tree", NULL, path);
    const struct function *function = &profile->functions.items[heaviest_function(profile)];
    const struct language *language = language_recorded(profile);
    /* The way to an interpreter's own functions matters more than their code. */
    bool is_interpreters = function->kind == FUNCTION_NATIVE && language;
    bool has_nothing_to_list =
        !function->file && (function->kind == FUNCTION_INTERPRETED || !profile->code.count);
    if (language && metrics_find_calls(profile) < 0)
        suggest(terminal, "", "report --by line --frames", language->keyword, path);
    const char *library = language ? NULL : crowding_library(profile);
    if (library)
        suggest(terminal, "", "report --hide", library, path);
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

/* Most of an interpreted program's CPU time is spent in the VM, so the table may have none of its
 * code. */
static void print_interpreted_lines(const struct terminal *terminal, const struct profile *source)
{
    struct error error;
    struct profile *profile =
        selection_derive(source,
                         &(struct selection){ .frames = FRAMES_OF_LANGUAGE +
                                                        (language_of_profile(source) - languages) },
                         &error);
    if (!profile)
        return;
    struct ranking ranking =
        ranking_create(profile, (struct grouping_key){ BY_LINE }, RANK_BY_SELF);
    size_t shown = 0;
    for (size_t i = 0; i < ranking.rows.count && shown < TOP_LINES; i++) {
        const struct row *row = &ranking.rows.items[i];
        const char *method = profile_string(profile, profile->functions.items[row->function].name);
        const char *sharers = ranking.grouping.groups.items[row->group].sharers;
        const char *file = file_base_name(row->name);
        const char *line = strrchr(file, ':');
        if (!row->cost.self || row->name == method || !line)
            continue;
        /* RubyGems names a file <internal:/its/path.rb>. */
        bool is_cut_bracket = file != row->name && row->name[0] == '<' && line[-1] == '>';
        overview_print_line(terminal, shown++ ? "" : "lines", "%4.1f%% at %.*s%s, in %s",
                            units_percent(row->cost.self, ranking.whole),
                            (int)(line - file - is_cut_bracket), file, line,
                            sharers ? sharers : method);
    }
    ranking_free(&ranking);
    profile_free(profile);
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
    if (has_rows && language_recorded(profile) &&
        strcmp(metrics_name(profile, profile->default_metric), "cpu") == 0)
        print_interpreted_lines(&terminal, profile);
    if (has_rows)
        print_top(&terminal, shown);
    overview_print_advice(&terminal, profile);
    if (has_rows)
        suggest_commands(&terminal, shown, path);
    profile_free(shown);
}
