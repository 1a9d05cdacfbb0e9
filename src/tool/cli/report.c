#include "tool/views/report.h"

#include <string.h>

#include "tool/cli/input.h"

static const struct option_spec report_options[] = {
    { "by", 0, "KEY",
      "What a row is: function (the default), line, file, module, thread, process, category, "
      "class, "
      "holder (of the locks that were waited for) or label:NAME",
      GROUPING_CHOICES },
    { "limit", 'n', "N", "Show N rows; 0 shows all" },
    { "sort", 0, "COLUMN", "Order the rows by self (the default) or total", "self total" },
    { "tree", 0, NULL, "Show the call tree, from the roots to their callees" },
    { "callers", 0, NULL, "Show the inverted tree, from the leaves to their callers" },
    { "peek", 0, "REGEX",
      "Show the callers, callees and interpreted lines of the matching functions" },
    { "spans", 0, NULL,
      "Show the spans, such as requests and queries: how many, how long, and which were repeated" },
    { "json", 0, NULL, "Print JSON, with integers in nanoseconds, bytes and counts" },
    { 0 },
};

static bool parse_shape(const struct arguments *arguments, struct report_options *options,
                        struct error *error)
{
    static const char *const names[] = { [REPORT_TREE] = "tree",
                                         [REPORT_CALLERS] = "callers",
                                         [REPORT_PEEK] = "peek",
                                         [REPORT_SPANS] = "spans" };
    for (enum report_shape shape = REPORT_TREE; shape < COUNT_OF(names); shape++) {
        if (!arguments_has(arguments, names[shape]))
            continue;
        if (options->shape != REPORT_FLAT)
            return error_set_usage(error, "--%s and --%s are different reports; choose one",
                                   names[options->shape], names[shape]);
        options->shape = shape;
    }
    return true;
}

static bool parse_options(const struct arguments *arguments, struct report_options *options,
                          struct error *error)
{
    const char *key = arguments_text(arguments, "by", NULL);
    const char *order = arguments_text(arguments, "sort", "self");
    *options = (struct report_options){
        .has_key = key != NULL,
        .order = strcmp(order, "total") == 0 ? RANK_BY_TOTAL : RANK_BY_SELF,
        .limit = REPORT_DEFAULT_LIMIT,
        .peek = arguments_text(arguments, "peek", NULL),
        .shows_startup = strcmp(arguments_text(arguments, "frames", ""), "all") == 0,
        .is_json = arguments_has(arguments, "json"),
    };
    if (options->order == RANK_BY_SELF && strcmp(order, "self") != 0)
        return error_set_usage(error, "--sort takes self or total, not \"%s\"", order);
    if (arguments_has(arguments, "spans") && (key || arguments_has(arguments, "sort")))
        return error_set_usage(
            error, "--spans has a row for each name, by total time; leave --by and --sort out");
    return parse_shape(arguments, options, error) &&
           arguments_integer(arguments, "limit", 0, INT32_MAX, &options->limit, error) &&
           (!key || grouping_parse(key, &options->key, error));
}

static int run_report(const struct arguments *arguments, struct error *error)
{
    struct report_options options;
    if (!parse_options(arguments, &options, error))
        return command_failed(error);
    struct profile *profile = input_open_selected_totals(
        arguments, arguments_operand(arguments, 0, DEFAULT_PROFILE_PATH), FRAMES_MIXED, error);
    struct terminal terminal = terminal_of(stdout);
    bool is_printed = profile && report_print(&terminal, profile, &options, error);
    profile_free(profile);
    return is_printed ? EXIT_OK : command_failed(error);
}

const struct command report_command = {
    .name = "report",
    .summary = "Show where the time or memory went, as a table or a tree",
    .usage = "[OPTIONS] [FILE | FOLDER]",
    .description =
        "Shows the heaviest functions of a profile. Self is what a function spent itself; total "
        "adds what it called, and counts recursion once. With filters, shares are of what is left. "
        "FILE defaults to " DEFAULT_PROFILE_PATH
        ", and may be in any format that chiri reads; - is "
        "standard input.",
    .options = { report_options, selection_options, input_options },
    .examples = "chiri report\n"
                "chiri report --tree --focus parse\n"
                "chiri report --peek '^malloc$'\n"
                "chiri report --spans\n"
                "chiri report --span 'PostsController#index' --instance slowest\n"
                "chiri report --by line --frames ruby\n"
                "chiri report --metric peak_bytes --callers heap.chiri",
    .most_operands = 1,
    .run = run_report,
};
