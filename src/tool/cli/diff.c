#include "tool/views/diff.h"

#include <unistd.h>

#include "tool/analysis/holders.h"
#include "tool/analysis/labels.h"
#include "tool/cli/input.h"
#include "tool/util/file.h"
#include "tool/util/units.h"
#include "tool/views/html.h"
#include "tool/views/report.h"

#define NO_THRESHOLD (-1.0)

static const struct option_spec diff_options[] = {
    { "by", 0, "KEY", "What a row is, as in chiri report", GROUPING_CHOICES },
    { "limit", 'n', "N", "Show N rows; 0 shows all" },
    { "normalize", 0, NULL, "Scale BEFORE to AFTER's total, for runs of different lengths" },
    { "fail-above", 0, "PERCENT",
      "Exit with 1 if the total, or any row's self, grew beyond noise by more than PERCENT of "
      "BEFORE's total" },
    { "html", 'o', "OUT", "Also write a differential flame graph" },
    { "json", 0, NULL, "Print JSON, with integers in nanoseconds, bytes and counts" },
    { 0 },
};

struct request {
    const char *paths[2];
    char *old_path; /* the first, when it was not given */
    struct profile *sources[2];
    struct selection selection;
    struct grouping_key key;
    int64_t limit;
    double threshold_percent;
};

static bool parse_request(const struct arguments *arguments, struct request *request,
                          struct error *error)
{
    *request = (struct request){
        .paths = { arguments_operand(arguments, 0, NULL), arguments_operand(arguments, 1, NULL) },
        .limit = REPORT_DEFAULT_LIMIT,
        .threshold_percent = NO_THRESHOLD,
    };
    if (!request->paths[1]) {
        request->paths[1] = arguments_operand(arguments, 0, DEFAULT_PROFILE_PATH);
        request->paths[0] = request->old_path = memory_format("%s.old", request->paths[1]);
        if (access(request->old_path, F_OK) != 0)
            return error_set_usage(error,
                                   "there is no %s to compare %s with; record again, or give two "
                                   "profiles: chiri diff BEFORE AFTER",
                                   request->old_path, request->paths[1]);
    }
    return input_selection(arguments, FRAMES_MIXED, &request->selection, error) &&
           grouping_parse(arguments_text(arguments, "by", "function"), &request->key, error) &&
           arguments_integer(arguments, "limit", 0, INT32_MAX, &request->limit, error) &&
           arguments_real(arguments, "fail-above", 0, 1e9, &request->threshold_percent, error);
}

/* Gives both profiles under one selection, or neither. */
static bool select_both(const struct request *request, struct selection selection,
                        struct profile *selected[2], struct error *error)
{
    for (size_t i = 0; i < 2; i++) {
        selected[i] = selection_derive(request->sources[i], &selection, error);
        if (!selected[i]) {
            profile_free(i ? selected[0] : NULL);
            error_prefix(error, "%s", request->paths[i]);
            return false;
        }
    }
    return true;
}

static bool write_page(const char *path, const struct request *request,
                       const struct comparison *comparison, struct error *error)
{
    struct profile *profiles[2];
    if (!select_both(request, selection_with_every_frame(request->selection), profiles, error))
        return false;
    struct html_options options = { .title = file_base_name(request->paths[1]),
                                    .before_title = file_base_name(request->paths[0]),
                                    .metric = comparison->metric,
                                    .selection = &request->selection,
                                    .normalizes = comparison->is_normalized };
    struct buffer page = { 0 };
    html_render_diff(&page, (const struct profile *[]){ profiles[0], profiles[1] },
                     (const struct profile *[]){ request->sources[0], request->sources[1] },
                     &options);
    unsigned readers = file_readers(request->paths[0]) & file_readers(request->paths[1]);
    bool is_written = file_write(path, page.bytes, page.size, readers, error);
    buffer_free(&page);
    profile_free(profiles[0]);
    profile_free(profiles[1]);
    return is_written;
}

static bool check_threshold(const struct comparison *comparison, double percent,
                            struct error *error)
{
    struct changed_row row;
    if (percent == NO_THRESHOLD || !comparison_find_regression(comparison, percent, &row))
        return true;
    return error_set(error,
                     "%s grew by %s, which is more than the %g%% of the earlier total, %s, that "
                     "--fail-above allows",
                     row.name ? row.name : "the total",
                     units_value(change_size(row.self), comparison->unit).text, percent,
                     units_value(comparison->whole.before, comparison->unit).text);
}

static bool compare(const struct arguments *arguments, const struct request *request,
                    const struct profile *const profiles[2], struct error *error)
{
    if (request->selection.filters.count > 0 && !profiles[0]->samples.count &&
        !profiles[1]->samples.count)
        return error_set(error, "no sample of either profile passes the filters; chiri report "
                                "shows the names that there are");
    if (!comparison_check(profiles, request->paths, error))
        return false;
    if (request->key.kind == BY_LABEL && !labels_exist(profiles[0], request->key.label) &&
        !labels_require(profiles[1], request->key.label, error))
        return false;
    if (request->key.kind == BY_HOLDER &&
        !(holders_require(profiles[0], error) && holders_require(profiles[1], error)))
        return false;
    struct comparison comparison = comparison_create(
        profiles, (const struct profile *[]){ request->sources[0], request->sources[1] },
        request->key, arguments_has(arguments, "normalize"));
    struct terminal terminal = terminal_of(stdout);
    if (arguments_has(arguments, "json"))
        diff_print_json(stdout, &comparison, request->limit);
    else
        diff_print(&terminal, &comparison, request->limit);
    const char *page = arguments_text(arguments, "html", NULL);
    bool passes = (!page || write_page(page, request, &comparison, error)) &&
                  check_threshold(&comparison, request->threshold_percent, error);
    comparison_free(&comparison);
    return passes;
}

static bool open_and_compare(const struct arguments *arguments, struct request *request,
                             struct error *error)
{
    for (size_t i = 0; i < 2; i++) {
        request->sources[i] = input_open_totals(arguments, request->paths[i], error);
        if (!request->sources[i])
            return false;
    }
    struct profile *profiles[2];
    if (!select_both(request, request->selection, profiles, error))
        return false;
    bool passes =
        compare(arguments, request, (const struct profile *[]){ profiles[0], profiles[1] }, error);
    profile_free(profiles[0]);
    profile_free(profiles[1]);
    return passes;
}

static int run_diff(const struct arguments *arguments, struct error *error)
{
    struct request request;
    bool passes =
        parse_request(arguments, &request, error) && open_and_compare(arguments, &request, error);
    profile_free(request.sources[0]);
    profile_free(request.sources[1]);
    VECTOR_FREE(&request.selection.filters);
    free(request.old_path);
    return passes ? EXIT_OK : command_failed(error);
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Compare two profiles, and tell real changes from noise",
    .usage = "[OPTIONS] [[BEFORE] AFTER]",
    .description =
        "Shows how each function's cost changed, the significant changes first. A change "
        "that sampling alone could give is marked ~ and called noise. chiri record keeps "
        "the profile that it replaces as "
        "FILE.old, and that is the default of BEFORE. AFTER defaults to " DEFAULT_PROFILE_PATH ".",
    .options = { diff_options, selection_options, input_options },
    .examples = "chiri diff\n"
                "chiri diff --html change.html main.chiri branch.chiri\n"
                "chiri diff --fail-above 5 main.chiri branch.chiri",
    .most_operands = 2,
    .run = run_diff,
};
