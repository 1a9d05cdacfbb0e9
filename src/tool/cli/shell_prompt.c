/* libedit's callbacks take no context, so this file keeps its own. */
#include <editline/readline.h>
#include <locale.h>
#include <signal.h>
#include <string.h>

#include "tool/analysis/metrics.h"
#include "tool/cli/shell.h"
#include "tool/util/escape.h"

enum { MOST_HISTORY_LINES = 1000 };

static const struct shell *prompted;
static char *history_path;
static VECTOR(char *) candidates;
static volatile sig_atomic_t was_interrupted;

/* libedit replaces only the last word, but a name may have several: `typed` is all of it so far. */
static void offer(const char *typed, const char *last_word, const char *name, size_t length)
{
    size_t typed_length = strlen(typed);
    if (length < typed_length || strncmp(name, typed, typed_length) != 0 ||
        strlen(last_word) > typed_length)
        return;
    size_t kept = typed_length - strlen(last_word);
    char *word = memory_format("%.*s", (int)(length - kept), name + kept);
    struct buffer plain = { 0 };
    escape_plain(&plain, word);
    VECTOR_PUSH(&candidates, memory_copy_string(buffer_string(&plain)));
    buffer_free(&plain);
    free(word);
}

static void offer_operands(const struct shell_command *command, const char *typed,
                           const char *last_word)
{
    const struct profile *profile = prompted->source;
    for (size_t i = 1; command->operand == OPERAND_FUNCTION && i < profile->functions.count; i++) {
        const char *name = profile_string(profile, profile->functions.items[i].name);
        offer(typed, last_word, name, strlen(name));
    }
    for (size_t i = 0; command->operand == OPERAND_METRIC && i < profile->metrics.count; i++)
        offer(typed, last_word, metrics_name(profile, i), strlen(metrics_name(profile, i)));
    for (const char *word = command->choices; word && *word;) {
        size_t length = strcspn(word, " ");
        offer(last_word, last_word, word, length);
        word += length + (word[length] != '\0');
    }
}

/* libedit frees each candidate. */
static char *next_candidate(const char *last_word, int state)
{
    (void)last_word;
    (void)state;
    return candidates.count > 0 ? candidates.items[--candidates.count] : NULL;
}

static char **complete(const char *last_word, int start, int end)
{
    (void)start;
    char *line = memory_format("%.*s", end, rl_line_buffer);
    const char *typed = line + strspn(line, " ");
    const char *operand;
    const struct shell_command *command = shell_find_command(typed, &operand);
    if (command && strchr(typed, ' '))
        offer_operands(command, operand, last_word);
    for (command = shell_commands; command->name && !strchr(typed, ' '); command++) {
        if (command->help)
            offer(typed, last_word, command->name, strlen(command->name));
    }
    free(line);
    rl_attempted_completion_over = 1;
    return rl_completion_matches(last_word, next_candidate);
}

void shell_prompt_open(const struct shell *shell)
{
    static char word_breaks[] = " ";
    prompted = shell;
    setlocale(LC_CTYPE, "");
    rl_readline_name = "chiri";
    rl_attempted_completion_function = complete;
    rl_basic_word_break_characters = rl_completer_word_break_characters = word_breaks;
    using_history();
    stifle_history(MOST_HISTORY_LINES);
    const char *home = getenv("HOME");
    history_path = home && *home ? memory_format("%s/.chiri_history", home) : NULL;
    if (history_path)
        read_history(history_path);
}

static void note_interruption(int signal_number)
{
    (void)signal_number;
    was_interrupted = 1;
}

/* Ctrl-C discards the line, as in any shell. */
char *shell_prompt_read(void)
{
    struct sigaction previous;
    sigaction(SIGINT, &(struct sigaction){ .sa_handler = note_interruption }, &previous);
    char *line;
    do {
        was_interrupted = 0;
        line = readline("(chiri) ");
        if (!line)
            fputc('\n', stdout);
    } while (!line && was_interrupted);
    sigaction(SIGINT, &previous, NULL);
    if (line && *line)
        add_history(line);
    return line;
}

void shell_prompt_close(void)
{
    if (history_path)
        write_history(history_path);
    free(history_path);
    VECTOR_FREE(&candidates);
}
