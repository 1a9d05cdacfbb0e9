#include <string.h>

#include "tool/analysis/labels.h"
#include "tool/analysis/metrics.h"
#include "tool/cli/command.h"
#include "tool/cli/input.h"
#include "tool/cli/shell.h"
#include "tool/views/info.h"

const struct shell_command *shell_find_command(const char *line, const char **operand)
{
    /* pprof's users also write top10 and focus=parse. */
    size_t length = strspn(line, "abcdefghijklmnopqrstuvwxyz_?");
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

static const char *keep(struct shell *shell, const char *text)
{
    return arena_copy(&shell->texts, text, strlen(text));
}

/* A filter replaces the earlier ones of its kind. NULL only removes those. */
static bool replace_filter(struct shell *shell, enum filter_kind kind, const char *pattern,
                           struct error *error)
{
    struct selection earlier = shell->selection;
    memset(&shell->selection.filters, 0, sizeof shell->selection.filters);
    VECTOR_EACH(&earlier.filters, filter) {
        if (filter->kind != kind)
            VECTOR_PUSH(&shell->selection.filters, *filter);
    }
    if (pattern)
        VECTOR_PUSH(&shell->selection.filters, (struct filter){ kind, keep(shell, pattern) });
    if (shell_select(shell, error)) {
        VECTOR_FREE(&earlier.filters);
        return true;
    }
    VECTOR_FREE(&shell->selection.filters);
    shell->selection = earlier;
    return false;
}

static SHELL_COMMAND(run_filter)
{
    return replace_filter(shell, command->variant, *operand ? operand : NULL, error);
}

static SHELL_COMMAND(run_own)
{
    return replace_filter(shell, FILTER_OWN, strcmp(operand, "off") == 0 ? NULL : operand, error);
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

static SHELL_COMMAND(run_time)
{
    struct time_bounds bounds = shell->bounds;
    *(command->variant ? &bounds.until : &bounds.since) = *operand ? keep(shell, operand) : NULL;
    return change_bounds(shell, bounds, error);
}

static SHELL_COMMAND(run_metric)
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

/* pprof also takes a metric's index, and has other names for the heap's. */
static SHELL_COMMAND(run_sample_index)
{
    static const char *const names[][2] = { { "alloc_space", "alloc_bytes" },
                                            { "alloc_objects", "alloc_count" },
                                            { "inuse_space", "live_bytes" },
                                            { "inuse_objects", "live_count" } };
    const struct profile *profile = shell->source;
    char *end;
    size_t index = strtoul(operand, &end, 10);
    if (*operand && !*end && index < profile->metrics.count)
        operand = metrics_name(profile, index);
    for (size_t i = 0; i < COUNT_OF(names) && profile_find_metric(profile, operand) < 0; i++)
        operand = strcmp(operand, names[i][0]) == 0 ? names[i][1] : operand;
    return run_metric(shell, command, operand, error);
}

static SHELL_COMMAND(run_frames)
{
    return selection_parse_frames(*operand ? operand : "mixed", &shell->selection.frames, error) &&
           shell_select(shell, error);
}

static SHELL_COMMAND(run_by)
{
    struct grouping_key key = { 0 };
    if (*operand && (!grouping_parse(keep(shell, operand), &key, error) ||
                     (key.kind == BY_LABEL && !labels_require(shell->source, key.label, error))))
        return false;
    shell->options = (struct report_options){ .has_key = *operand, .key = key };
    return true;
}

static SHELL_COMMAND(run_reset)
{
    VECTOR_FREE(&shell->selection.filters);
    shell->selection = (struct selection){ 0 };
    shell->options = (struct report_options){ 0 };
    if (shell->bounds.since || shell->bounds.until)
        return change_bounds(shell, (struct time_bounds){ 0 }, error);
    return shell_select(shell, error);
}

static SHELL_COMMAND(run_filters)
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

static SHELL_COMMAND(run_info)
{
    struct terminal terminal = terminal_of(stdout);
    info_print(&terminal, shell->source);
    return true;
}

static SHELL_COMMAND(run_help)
{
    struct terminal terminal = terminal_of(stdout);
    enum { USAGE_COLUMNS = 24 };
    for (const struct shell_command *row = shell_commands; row->name; row++) {
        char *usage = memory_format("%s %s", row->name, row->usage ? row->usage : "");
        if (row->help)
            terminal_say_titled(&terminal, STYLE_BOLD, usage, USAGE_COLUMNS, row->help);
        free(usage);
    }
    return true;
}

static SHELL_COMMAND(run_quit)
{
    shell->has_ended = true;
    return true;
}

const struct shell_command shell_commands[] = {
    { "top", "[N] [-cum] [REGEX]",
      "The N heaviest rows, by self, or by total with -cum; REGEX focuses, and -REGEX ignores",
      shell_report, REPORT_FLAT, .choices = "-cum" },
    { "text", .run = shell_report, REPORT_FLAT },
    { "tree", "[N] [REGEX]", "The call tree; 0 shows every node", shell_report, REPORT_TREE },
    { "callers", "[N] [REGEX]", "The inverted tree", shell_report, REPORT_CALLERS },
    { "peek", "REGEX", "Callers, callees and interpreted lines of the matches", shell_report,
      REPORT_PEEK, OPERAND_FUNCTION },
    { "spans", "[N] [REGEX]", "The spans: how many, how long, and which were repeated",
      shell_report, REPORT_SPANS },
    { "traces", "[N] [REGEX]", "The N heaviest stacks, whole", shell_traces },
    { "tags", "[NAME]", "The values of each label", shell_tags },
    { "list", "REGEX", "The source of a function, or of all that match, with its costs", shell_list,
      false, OPERAND_FUNCTION },
    { "disasm", "REGEX", "Its machine code too", shell_list, true, OPERAND_FUNCTION },
    { "weblist", "REGEX", "The same in the browser", shell_weblist, .operand = OPERAND_FUNCTION },
    { "web", "[OUT]", "Write what is selected to " SHELL_PAGE_PATH ", and open it", shell_web },
    { "focus", "[REGEX]", "Keep stacks with a matching function; alone, undo that", run_filter,
      FILTER_FOCUS, OPERAND_FUNCTION },
    { "ignore", "[REGEX]", "Leave out stacks with a matching function", run_filter, FILTER_IGNORE,
      OPERAND_FUNCTION },
    { "hide", "[REGEX]", "Leave out matching frames", run_filter, FILTER_HIDE, OPERAND_FUNCTION },
    { "own", "[PATH|off]", "Charge costs to your own code, or to that in PATH", run_own,
      .choices = "off" },
    { "thread", "[REGEX]", "Keep threads with a matching name or this id", run_filter,
      FILTER_THREAD },
    { "process", "[REGEX]", "Keep processes with a matching name or this id", run_filter,
      FILTER_PROCESS },
    { "label", "[NAME=REGEX]", "Keep samples whose label has this value", run_filter,
      FILTER_LABEL },
    { "span", "[REGEX]", "Keep what happened inside spans of that name", run_filter, FILTER_SPAN },
    { "instance", "[N]", "Of those, keep the slowest or the Nth slowest", run_filter,
      FILTER_INSTANCE, .choices = "slowest" },
    { "since", "[TIME]", "Keep what happened from then on, such as 30s or 14:05", run_time, false },
    { "until", "[TIME]", "Keep what happened before then", run_time, true },
    { "tagfocus", .run = run_filter, FILTER_LABEL },
    { "frames", "[KIND]", "Show mixed, ruby, python, native or all frames", run_frames,
      .choices = "mixed ruby python native all" },
    { "metric", "[NAME]", "Choose the metric; alone, list them", run_metric,
      .operand = OPERAND_METRIC },
    { "sample_index", .run = run_sample_index, .operand = OPERAND_METRIC },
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
