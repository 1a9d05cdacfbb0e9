#include "tool/views/summary_lines.h"

#include <string.h>

#include "tool/analysis/metrics.h"
#include "tool/analysis/own.h"
#include "tool/analysis/relations.h"
#include "tool/analysis/selection.h"
#include "tool/analysis/short_names.h"
#include "tool/util/units.h"
#include "tool/views/overview.h"

enum {
    TOP_LINES = 3,
    LONGEST_NAME = 48,
    /* With less, the program's own code only starts the work of a package. */
    LEAST_PERCENT = 1,
};

static bool is_interpreted_cpu(const struct profile *profile)
{
    return language_recorded(profile) &&
           strcmp(metrics_name(profile, profile->default_metric), "cpu") == 0;
}

/* Whether the heaviest functions are mostly others'. */
static bool is_led_by_others(const struct profile *shown)
{
    struct ranking ranking =
        ranking_create(shown, (struct grouping_key){ BY_FUNCTION }, RANK_BY_SELF);
    bool *is_own = own_functions(shown);
    int64_t balance = 0;
    for (size_t i = 0; i < LESSER(ranking.rows.count, TOP_LINES); i++) {
        const struct row *row = &ranking.rows.items[i];
        balance += is_own[row->function] ? -llabs(row->cost.self) : llabs(row->cost.self);
    }
    bool is_led = ranking.rows.count && (!is_own[ranking.rows.items[0].function] || balance > 0);
    free(is_own);
    ranking_free(&ranking);
    return is_led;
}

/* A line is said to be in the function that it calls, if that is most of its cost. */
static const char *function_of_line(const struct profile *profile, const struct ranking *ranking,
                                    const struct relations *calls, const struct row *row)
{
    size_t count;
    const struct relation *call = relations_find(calls, row->group, &count);
    if (call && call->callee && call->other.cost.self > row->cost.self / 2)
        return call->callee;
    const char *sharers = ranking->grouping.groups.items[row->group].sharers;
    return sharers ? sharers
                   : profile_string(profile, profile->functions.items[row->function].name);
}

static size_t print_lines(const struct terminal *terminal, const struct profile *source,
                          const struct selection *selection)
{
    struct error error;
    struct profile *profile = selection_derive(source, selection, &error);
    if (!profile)
        return 0;
    struct ranking ranking =
        ranking_create(profile, (struct grouping_key){ BY_LINE }, RANK_BY_SELF);
    struct relations calls = relations_of_calls_out(profile, &ranking.grouping);
    size_t shown = 0;
    for (size_t i = 0; i < ranking.rows.count && shown < TOP_LINES; i++) {
        const struct row *row = &ranking.rows.items[i];
        double percent = units_percent(row->cost.self, ranking.whole);
        const char *function = function_of_line(profile, &ranking, &calls, row);
        if (!row->function || !row->cost.self || (!shown && percent < LEAST_PERCENT) ||
            profile->functions.items[row->function].kind == FUNCTION_PSEUDO)
            continue;
        struct buffer place = { 0 };
        struct buffer name = { 0 };
        short_names_add_file(&place, profile, row->name);
        if (strcmp(function, row->name) != 0) {
            buffer_add_string(&name, ", in ");
            terminal_fit(terminal, &name, function, terminal->columns ? LONGEST_NAME : SIZE_MAX);
        }
        overview_print_line(terminal, shown++ ? "" : "lines", "%4.1f%% at %s%s", percent,
                            buffer_string(&place), buffer_string(&name));
        buffer_free(&place);
        buffer_free(&name);
    }
    relations_free(&calls);
    ranking_free(&ranking);
    profile_free(profile);
    return shown;
}

bool summary_print_lines(const struct terminal *terminal, const struct profile *profile,
                         const struct profile *shown)
{
    /* An interpreter's samples are mostly in its own functions, or in generated code. */
    if (profile->has_edges_only || !(is_interpreted_cpu(profile) || is_led_by_others(shown)))
        return false;
    struct selection own = { 0 };
    VECTOR_PUSH(&own.filters, (struct filter){ FILTER_OWN, "" });
    bool has_own = print_lines(terminal, profile, &own) > 0;
    VECTOR_FREE(&own.filters);
    if (!has_own && is_interpreted_cpu(profile))
        print_lines(terminal, profile,
                    &(struct selection){ .frames = FRAMES_OF_LANGUAGE +
                                                   (language_of_profile(profile) - languages) });
    return has_own;
}
