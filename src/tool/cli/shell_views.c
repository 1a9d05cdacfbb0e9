/* The shell's commands that show something. */
#include <string.h>

#include "tool/analysis/grouping.h"
#include "tool/analysis/labels.h"
#include "tool/cli/input.h"
#include "tool/cli/page.h"
#include "tool/cli/shell.h"
#include "tool/disasm/capture.h"
#include "tool/util/file.h"
#include "tool/views/annotate.h"
#include "tool/views/html.h"
#include "tool/views/traces.h"

enum { USUAL_TOP_ROWS = 10, USUAL_TRACES = 20, MOST_LISTED = 10 };

static bool refuse_operand(const struct shell_command *command, struct error *error)
{
    return error_set(error, "usage: %s %s", command->name, command->usage);
}

/* What a command shows: the shell's selection, or a part of it that the command's words choose. */
struct shown {
    const struct profile *profile;
    struct profile *narrowed; /* or NULL */
};

/* As in pprof, a word is a number of rows, -cum, a REGEX to focus on, or -REGEX to ignore. */
static bool parse_words(const struct shell *shell, const char *operand,
                        struct report_options *options, struct shown *shown, struct error *error)
{
    struct selection selection = shell->selection;
    memset(&selection.filters, 0, sizeof selection.filters);
    VECTOR_EACH(&shell->selection.filters, filter)
        VECTOR_PUSH(&selection.filters, *filter);
    char *words = memory_copy_string(operand);
    char *rest;
    for (char *word = strtok_r(words, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
        if (*word == '-' && strcmp(word + strspn(word, "-"), "cum") == 0)
            options->order = RANK_BY_TOTAL;
        else if (!word[strspn(word, "0123456789")])
            options->limit = strtoll(word, NULL, 10);
        else if (*word == '-' && word[1])
            VECTOR_PUSH(&selection.filters, (struct filter){ FILTER_IGNORE, word + 1 });
        else
            VECTOR_PUSH(&selection.filters,
                        (struct filter){
                            options->shape == REPORT_SPANS ? FILTER_SPAN : FILTER_FOCUS, word });
    }
    *shown = (struct shown){ shell->selected };
    if (selection.filters.count > shell->selection.filters.count)
        shown->profile = shown->narrowed = selection_derive(shell->source, &selection, error);
    VECTOR_FREE(&selection.filters);
    free(words);
    return shown->profile != NULL;
}

SHELL_COMMAND(shell_report)
{
    static const char *const hints[] = { [REPORT_FLAT] = "top 0",
                                         [REPORT_TREE] = "tree 0",
                                         [REPORT_CALLERS] = "callers 0",
                                         [REPORT_PEEK] = "chiri report --limit 0 --peek",
                                         [REPORT_SPANS] = "spans 0" };
    struct report_options options = shell->options;
    options.shape = command->variant;
    options.limit = options.shape == REPORT_FLAT ? USUAL_TOP_ROWS : REPORT_DEFAULT_LIMIT;
    options.limit_hint = hints[options.shape];
    options.shows_startup = shell->selection.frames == FRAMES_ALL;
    if (options.shape == REPORT_PEEK) {
        if (!*operand)
            return refuse_operand(command, error);
        options.peek = operand;
        options.has_key = false;
    }
    struct shown shown;
    struct terminal terminal = terminal_of(stdout);
    bool is_printed = parse_words(shell, options.peek ? "" : operand, &options, &shown, error) &&
                      report_print(&terminal, shown.profile, &options, error);
    profile_free(shown.narrowed);
    return is_printed;
}

SHELL_COMMAND(shell_traces)
{
    struct report_options options = { .limit = USUAL_TRACES };
    struct shown shown;
    struct terminal terminal = terminal_of(stdout);
    bool is_printed = parse_words(shell, operand, &options, &shown, error) &&
                      traces_print(&terminal, shown.profile, (size_t)options.limit, error);
    profile_free(shown.narrowed);
    return is_printed;
}

SHELL_COMMAND(shell_tags)
{
    const struct profile *profile = shell->selected;
    struct terminal terminal = terminal_of(stdout);
    string_id *keys = labels_keys(profile);
    bool is_printed = true;
    size_t count = 0;
    for (size_t i = 0; keys[i] && is_printed; i++) {
        const char *key = profile_string(profile, keys[i]);
        if (!strstr(key, operand))
            continue;
        fputs(count++ ? "\n" : "", stdout);
        struct report_options options = { .has_key = true,
                                          .key = { BY_LABEL, key },
                                          .limit = REPORT_DEFAULT_LIMIT,
                                          .limit_hint = "by label:NAME, and then top 0," };
        is_printed = report_print(&terminal, profile, &options, error);
    }
    bool has_labels = keys[0] != 0;
    free(keys);
    if (!has_labels)
        return error_set(error, "the profile has no labels; a program sets them through "
                                "chiri/chiri.h or Chiri.label");
    return count ? is_printed : labels_require(profile, operand, error);
}

/* The function that `wanted` names, or else those that it matches as a REGEX; and then 0. The
 * caller frees the array. NULL on an error. */
static function_id *find_functions(const struct shell *shell, const char *wanted,
                                   struct error *error)
{
    function_id *functions = memory_allocate(2, sizeof *functions);
    if (annotate_find_function(shell->source, wanted, functions, error))
        return functions;
    free(functions);
    struct error ignored;
    functions = annotate_find_matches(shell->source, wanted, &ignored);
    if (functions && functions[0]) {
        *error = (struct error){ 0 };
        return functions;
    }
    free(functions);
    return NULL;
}

static bool list_function(struct shell *shell, function_id function, bool with_instructions,
                          struct error *error)
{
    if (with_instructions)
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
                       (struct annotate_options){ .with_instructions = with_instructions });
    sources_free(sources);
    profile_free(profile);
    return is_valid;
}

SHELL_COMMAND(shell_list)
{
    if (!*operand)
        return refuse_operand(command, error);
    function_id *functions = find_functions(shell, operand, error);
    bool is_listed = functions != NULL;
    size_t count = 0;
    for (; is_listed && functions[count]; count++) {
        fputs(count && count <= MOST_LISTED ? "\n" : "", stdout);
        if (count < MOST_LISTED)
            is_listed = list_function(shell, functions[count], command->variant, error);
    }
    struct terminal terminal = terminal_of(stdout);
    if (count > MOST_LISTED)
        terminal_say(&terminal, STYLE_DIM, "Lighter functions that match: %zu",
                     count - MOST_LISTED);
    free(functions);
    return is_listed;
}

static bool write_page(const struct shell *shell, const char *path, function_id listed,
                       struct error *error)
{
    struct selection whole = selection_with_every_frame(shell->selection);
    struct profile *profile = selection_derive(shell->source, &whole, error);
    if (!profile)
        return false;
    struct buffer page = { 0 };
    bool is_written = page_render(shell->arguments, shell->path, profile, &shell->selection, listed,
                                  &page, error) &&
                      file_write(path, page.bytes, page.size, file_readers(shell->path), error);
    buffer_free(&page);
    profile_free(profile);
    return is_written;
}

static bool open_page(const struct shell *shell, const char *name, function_id listed,
                      struct error *error)
{
    char *path = file_absolute_path(name);
    bool is_written = write_page(shell, path, listed, error);
    if (is_written) {
        puts(path);
        fflush(stdout);
        if (!html_open_in_browser(path))
            command_say("found no browser here; open the file in one, or set BROWSER");
    }
    free(path);
    return is_written;
}

SHELL_COMMAND(shell_web)
{
    return open_page(shell, *operand ? operand : SHELL_PAGE_PATH, 0, error);
}

SHELL_COMMAND(shell_weblist)
{
    if (!*operand)
        return refuse_operand(command, error);
    function_id *functions = find_functions(shell, operand, error);
    bool is_open = functions && open_page(shell, SHELL_PAGE_PATH, functions[0], error);
    free(functions);
    return is_open;
}
