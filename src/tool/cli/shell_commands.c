#include <string.h>

#include "tool/analysis/labels.h"
#include "tool/analysis/metrics.h"
#include "tool/cli/command.h"
#include "tool/cli/input.h"
#include "tool/cli/page.h"
#include "tool/cli/shell.h"
#include "tool/disasm/capture.h"
#include "tool/util/file.h"
#include "tool/views/annotate.h"
#include "tool/views/html.h"
#include "tool/views/info.h"

#define SHELL_COMMAND(name)                                                       \
    static bool name(struct shell *shell __attribute__((unused)),                 \
                     const struct shell_command *command __attribute__((unused)), \
                     const char *operand __attribute__((unused)),                 \
                     struct error *error __attribute__((unused)))

#define DEFAULT_PAGE_PATH "profile.html"

enum { USUAL_TOP_ROWS = 10 };

const struct shell_command *shell_find_command(const char *line, const char **operand)
{
    /* pprof's users also write top10 and focus=parse. */
    size_t length = strspn(line, "abcdefghijklmnopqrstuvwxyz?");
    *operand = line + length + strspn(line + length, " \t");
    *operand += **operand == '=' ? 1 + strspn(*operand + 1, " \t") : 0;
    for (const struct shell_command *command = shell_commands; command->name; command++) {
        if (strlen(command->name) == length && strncmp(command->name, line, length) == 0)
            return command;
    }
    return NULL;
}

bool shell_select(struct shell *shell, struct error *error)
{
    struct profile *selected = selection_derive(shell->source, &shell->selection, error);
    if (!selected)
        return false;
    profile_free(shell->selected);
    shell->selected = selected;
    return true;
}

static bool refuse_operand(const struct shell_command *command, struct error *error)
{
    return error_set(error, "usage: %s %s", command->name, command->usage);
}

static const char *keep(struct shell *shell, const char *text)
{
    return arena_copy(&shell->texts, text, strlen(text));
}

static bool parse_limit_and_order(const char *words, struct report_options *options)
{
    for (size_t length; *words; words += length + strspn(words + length, " \t")) {
        length = strcspn(words, " \t");
        size_t dashes = strspn(words, "-");
        if (dashes > 0 && length - dashes == 3 && strncmp(words + dashes, "cum", 3) == 0)
            options->order = RANK_BY_TOTAL;
        else if (strspn(words, "0123456789") == length)
            options->limit = strtoll(words, NULL, 10);
        else
            return false;
    }
    return true;
}

SHELL_COMMAND(run_report)
{
    struct report_options options = shell->options;
    options.shape = command->variant;
    options.limit = options.shape == REPORT_FLAT ? USUAL_TOP_ROWS : REPORT_DEFAULT_LIMIT;
    options.limit_hint = options.shape == REPORT_FLAT      ? "top 0"
                         : options.shape == REPORT_TREE    ? "tree 0"
                         : options.shape == REPORT_CALLERS ? "callers 0"
                                                           : "chiri report --limit 0 --peek";
    if (options.shape == REPORT_PEEK) {
        options.peek = operand;
        options.has_key = false;
    }
    if (options.shape == REPORT_PEEK ? !*operand : !parse_limit_and_order(operand, &options))
        return refuse_operand(command, error);
    struct terminal terminal = terminal_of(stdout);
    return report_print(&terminal, shell->selected, &options, error);
}

SHELL_COMMAND(run_annotate)
{
    function_id function;
    if (!*operand)
        return refuse_operand(command, error);
    if (!annotate_find_function(shell->source, operand, &function, error))
        return false;
    if (command->variant)
        capture_missing_code(shell->source, function);
    struct selection selection =
        selection_revealing(shell->selection, &shell->source->functions.items[function]);
    struct profile *profile = selection_derive(shell->source, &selection, error);
    if (!profile)
        return false;
    struct terminal terminal = terminal_of(stdout);
    struct sources *sources = input_sources(shell->arguments, shell->path, profile, error);
    bool is_valid = sources != NULL;
    if (is_valid)
        annotate_print(&terminal, profile, sources, function,
                       (struct annotate_options){ .with_instructions = command->variant });
    sources_free(sources);
    profile_free(profile);
    return is_valid;
}

/* A filter replaces the earlier ones of its kind. */
SHELL_COMMAND(run_filter)
{
    struct selection earlier = shell->selection;
    memset(&shell->selection.filters, 0, sizeof shell->selection.filters);
    VECTOR_EACH(&earlier.filters, filter) {
        if ((int)filter->kind != command->variant)
            VECTOR_PUSH(&shell->selection.filters, *filter);
    }
    if (*operand)
        VECTOR_PUSH(&shell->selection.filters,
                    (struct filter){ command->variant, keep(shell, operand) });
    if (shell_select(shell, error)) {
        VECTOR_FREE(&earlier.filters);
        return true;
    }
    VECTOR_FREE(&shell->selection.filters);
    shell->selection = earlier;
    return false;
}

/* The profile is read again, since only the part within the bounds is ever loaded. */
static bool change_bounds(struct shell *shell, struct time_bounds bounds, struct error *error)
{
    struct profile *earlier = shell->source;
    shell->source =
        input_open_part(shell->arguments, shell->path, bounds, shell->selection.metric, error);
    bool is_changed = shell->source && shell_select(shell, error);
    profile_free(is_changed ? earlier : shell->source);
    shell->source = is_changed ? shell->source : earlier;
    shell->bounds = is_changed ? bounds : shell->bounds;
    return is_changed;
}

SHELL_COMMAND(run_time)
{
    struct time_bounds bounds = shell->bounds;
    *(command->variant ? &bounds.until : &bounds.since) = *operand ? keep(shell, operand) : NULL;
    return change_bounds(shell, bounds, error);
}

SHELL_COMMAND(run_metric)
{
    const struct profile *profile = shell->selected;
    for (size_t i = 0; !*operand && i < profile->metrics.count; i++) {
        struct terminal terminal = terminal_of(stdout);
        terminal_say(&terminal, STYLE_PLAIN, "%s%s", metrics_name(profile, i),
                     i == profile->default_metric ? " (shown)" : "");
    }
    uint32_t metric;
    if (!*operand || !metrics_choose(profile, operand, &metric, error))
        return !*operand;
    shell->selection.metric = keep(shell, operand);
    return shell_select(shell, error);
}

SHELL_COMMAND(run_frames)
{
    return selection_parse_frames(*operand ? operand : "mixed", &shell->selection.frames, error) &&
           shell_select(shell, error);
}

SHELL_COMMAND(run_by)
{
    struct grouping_key key = { 0 };
    if (*operand && (!grouping_parse(keep(shell, operand), &key, error) ||
                     (key.kind == BY_LABEL && !labels_require(shell->source, key.label, error))))
        return false;
    shell->options = (struct report_options){ .has_key = *operand, .key = key };
    return true;
}

SHELL_COMMAND(run_reset)
{
    VECTOR_FREE(&shell->selection.filters);
    shell->selection = (struct selection){ 0 };
    shell->options = (struct report_options){ 0 };
    if (shell->bounds.since || shell->bounds.until)
        return change_bounds(shell, (struct time_bounds){ 0 }, error);
    return shell_select(shell, error);
}

SHELL_COMMAND(run_filters)
{
    struct terminal terminal = terminal_of(stdout);
    VECTOR_EACH(&shell->selection.filters, filter)
        terminal_say(&terminal, STYLE_PLAIN, "%s %s", filter_names[filter->kind], filter->pattern);
    if (shell->bounds.since)
        terminal_say(&terminal, STYLE_PLAIN, "since %s", shell->bounds.since);
    if (shell->bounds.until)
        terminal_say(&terminal, STYLE_PLAIN, "until %s", shell->bounds.until);
    if (shell->selection.filters.count == 0 && !shell->bounds.since && !shell->bounds.until)
        terminal_say(&terminal, STYLE_PLAIN, "No filter is set.");
    return true;
}

SHELL_COMMAND(run_info)
{
    struct terminal terminal = terminal_of(stdout);
    info_print(&terminal, shell->source);
    return true;
}

static bool write_page(const struct shell *shell, const char *path, struct error *error)
{
    struct selection whole = selection_with_every_frame(shell->selection);
    struct profile *profile = selection_derive(shell->source, &whole, error);
    if (!profile)
        return false;
    struct buffer page = { 0 };
    bool is_written =
        page_render(shell->arguments, shell->path, profile, &shell->selection, &page, error) &&
        file_write(path, page.bytes, page.size, file_readers(shell->path), error);
    buffer_free(&page);
    profile_free(profile);
    return is_written;
}

SHELL_COMMAND(run_web)
{
    char *path = file_absolute_path(*operand ? operand : DEFAULT_PAGE_PATH);
    bool is_written = write_page(shell, path, error);
    if (is_written) {
        puts(path);
        fflush(stdout);
        if (!html_open_in_browser(path))
            command_say("found no browser here; open the file in one, or set BROWSER");
    }
    free(path);
    return is_written;
}

SHELL_COMMAND(run_help)
{
    struct terminal terminal = terminal_of(stdout);
    enum { USAGE_COLUMNS = 22 };
    for (const struct shell_command *row = shell_commands; row->name; row++) {
        char *usage = memory_format("%s %s", row->name, row->usage ? row->usage : "");
        if (row->help)
            terminal_say_titled(&terminal, STYLE_BOLD, usage, USAGE_COLUMNS, row->help);
        free(usage);
    }
    return true;
}

SHELL_COMMAND(run_quit)
{
    shell->has_ended = true;
    return true;
}

const struct shell_command shell_commands[] = {
    { "top", "[N] [-cum]", "The N heaviest rows, by self, or by total with -cum", run_report,
      REPORT_FLAT, .choices = "-cum" },
    { "tree", "[N]", "The call tree; 0 shows every node", run_report, REPORT_TREE },
    { "callers", "[N]", "The inverted tree", run_report, REPORT_CALLERS },
    { "peek", "REGEX", "Callers, callees and Ruby lines of matching functions", run_report,
      REPORT_PEEK, OPERAND_FUNCTION },
    { "list", "FUNCTION", "A function's source, with its costs", run_annotate, false,
      OPERAND_FUNCTION },
    { "disasm", "FUNCTION", "Its machine code too", run_annotate, true, OPERAND_FUNCTION },
    { "web", "[OUT]", "Write what is selected to " DEFAULT_PAGE_PATH ", and open it", run_web },
    { "focus", "[REGEX]", "Keep stacks with a matching function; alone, undo that", run_filter,
      FILTER_FOCUS, OPERAND_FUNCTION },
    { "ignore", "[REGEX]", "Leave out stacks with a matching function", run_filter, FILTER_IGNORE,
      OPERAND_FUNCTION },
    { "hide", "[REGEX]", "Leave out matching frames", run_filter, FILTER_HIDE, OPERAND_FUNCTION },
    { "thread", "[REGEX]", "Keep threads with a matching name or this id", run_filter,
      FILTER_THREAD },
    { "process", "[REGEX]", "Keep processes with a matching name or this id", run_filter,
      FILTER_PROCESS },
    { "label", "[NAME=REGEX]", "Keep samples whose label has this value", run_filter,
      FILTER_LABEL },
    { "since", "[TIME]", "Keep what happened from then on, such as 30s or 14:05", run_time, false },
    { "until", "[TIME]", "Keep what happened before then", run_time, true },
    { "frames", "[KIND]", "Show mixed, ruby, python, native or all frames", run_frames,
      .choices = "mixed ruby python native all" },
    { "metric", "[NAME]", "Choose the metric; alone, list them", run_metric,
      .operand = OPERAND_METRIC },
    { "by", "[KEY]", "Choose what a row is, as --by does", run_by, .choices = GROUPING_CHOICES },
    { "filters", "", "List the filters that are set", run_filters },
    { "reset", "", "Undo all choices and filters", run_reset },
    { "info", "", "What the profile holds", run_info },
    { "help", "", "This list", run_help },
    { "?", .run = run_help },
    { "quit", "", "Leave; so does Ctrl-D", run_quit },
    { "exit", .run = run_quit },
    { "q", .run = run_quit },
    { 0 },
};
