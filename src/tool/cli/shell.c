#include "tool/cli/shell.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "tool/analysis/metrics.h"
#include "tool/cli/input.h"
#include "tool/cli/page.h"
#include "tool/util/text.h"
#include "tool/util/units.h"

static char *trim(char *line)
{
    for (size_t length = strlen(line); length > 0 && isspace((uint8_t)line[length - 1]);)
        line[--length] = '\0';
    return line + strspn(line, " \t");
}

static bool run_line(struct shell *shell, const char *line)
{
    if (line[0] == '\0' || line[0] == '#')
        return true;
    struct error error;
    const char *operand;
    const struct shell_command *command = shell_find_command(line, &operand);
    bool is_done = command ? command->run(shell, command, operand, &error)
                           : error_set(&error, "there is no command \"%.*s\"; help lists them",
                                       (int)strcspn(line, " \t"), line);
    fflush(stdout);
    if (!is_done)
        command_say("%s", error.message);
    return is_done;
}

static char *read_piped_line(void)
{
    char *line = NULL;
    size_t capacity = 0;
    if (getline(&line, &capacity, stdin) >= 0)
        return line;
    free(line);
    return NULL;
}

/* The shell goes on after a failed command, but its exit status reports the failure. */
static bool run_lines(struct shell *shell)
{
    bool is_interactive = isatty(STDIN_FILENO);
    if (is_interactive) {
        const struct profile *profile = shell->selected;
        struct terminal terminal = terminal_of(stdout);
        terminal_say(&terminal, STYLE_PLAIN,
                     "%s: %s %s. Try top, tree or help; Tab completes names.", shell->path,
                     units_value(profile_total(profile, profile->default_metric),
                                 metrics_unit(profile, profile->default_metric))
                         .text,
                     metrics_name(profile, profile->default_metric));
        shell_prompt_open(shell);
    }
    bool are_all_done = true;
    while (!shell->has_ended) {
        char *line = is_interactive ? shell_prompt_read() : read_piped_line();
        if (!line)
            break;
        const char *text = line;
        struct buffer storage = { 0 };
        text_decode(&text, &(size_t){ strlen(line) }, &storage);
        for (char *rest = (char *)text; rest && !shell->has_ended;)
            are_all_done &= run_line(shell, trim(strsep(&rest, "\r")));
        buffer_free(&storage);
        free(line);
    }
    if (is_interactive)
        shell_prompt_close();
    return are_all_done || is_interactive;
}

static bool open_shell(struct shell *shell, const struct arguments *arguments, struct error *error)
{
    if (strcmp(shell->path, "-") == 0) {
        error_set_usage(
            error, "shell reads its commands from standard input, so the profile must be a file");
        return false;
    }
    if (!input_selection(arguments, FRAMES_MIXED, &shell->selection, error))
        return false;
    shell->bounds = input_bounds(arguments);
    shell->source = input_open(arguments, shell->path, error);
    return shell->source && shell_select(shell, error);
}

static int run_shell(const struct arguments *arguments, struct error *error)
{
    struct shell shell = { .arguments = arguments,
                           .path = arguments_operand(arguments, 0, DEFAULT_PROFILE_PATH) };
    bool is_done = open_shell(&shell, arguments, error) && run_lines(&shell);
    profile_free(shell.selected);
    profile_free(shell.source);
    VECTOR_FREE(&shell.selection.filters);
    arena_free(&shell.texts);
    return is_done ? EXIT_OK : command_failed(error);
}

const struct command shell_command = {
    .name = "shell",
    .summary = "Explore a profile at a prompt",
    .usage = "[OPTIONS] [FILE | FOLDER]",
    .description = "Loads a profile once and takes commands such as top, tree, peek, list, disasm, "
                   "focus and web, from a prompt with history and completion, or from a pipe. The "
                   "command help lists them all. FILE defaults to " DEFAULT_PROFILE_PATH ".",
    .options = { selection_options, input_options, page_options },
    .examples = "chiri shell\nprintf 'focus parse\\ntop 5 -cum\\n' | chiri shell server.chiri",
    .most_operands = 1,
    .run = run_shell,
};
