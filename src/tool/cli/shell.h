/* The state of chiri shell, and its commands. */
#ifndef TOOL_CLI_SHELL_H
#define TOOL_CLI_SHELL_H

#include "tool/analysis/selection.h"
#include "tool/analysis/time_range.h"
#include "tool/cli/arguments.h"
#include "tool/views/report.h"

struct shell {
    const struct arguments *arguments;
    const char *path;
    struct time_bounds bounds;
    struct profile *source; /* what lies within them */
    struct selection selection;
    struct profile *selected;
    struct report_options options; /* only the key lasts from one command to the next */
    struct arena texts;            /* what the selection and the key point to */
    bool has_ended;
};

enum shell_operand { OPERAND_OTHER, OPERAND_FUNCTION, OPERAND_METRIC };

struct shell_command {
    const char *name;
    const char *usage; /* what follows the name */
    const char *help;  /* NULL for another name of the command before it */
    bool (*run)(struct shell *shell, const struct shell_command *command, const char *operand,
                struct error *error);
    int variant; /* which report or filter, where commands share `run` */
    enum shell_operand operand;
    const char *choices; /* words to complete, with spaces between */
};

#define SHELL_COMMAND(name)                                                \
    bool name(struct shell *shell __attribute__((unused)),                 \
              const struct shell_command *command __attribute__((unused)), \
              const char *operand __attribute__((unused)),                 \
              struct error *error __attribute__((unused)))

#define SHELL_PAGE_PATH "profile.html"

SHELL_COMMAND(shell_report);
SHELL_COMMAND(shell_traces);
SHELL_COMMAND(shell_tags);
SHELL_COMMAND(shell_list);
SHELL_COMMAND(shell_web);
SHELL_COMMAND(shell_weblist);

/* Ends with a row of zeroes. */
extern const struct shell_command shell_commands[];

/* The command that `line` starts with, or NULL. Sets `operand` to what follows its name. */
const struct shell_command *shell_find_command(const char *line, const char **operand);

/* Applies shell->selection. On an error the earlier selected profile stays. */
bool shell_select(struct shell *shell, struct error *error);

/* Reads lines from a terminal with editing, history and completion. */
void shell_prompt_open(const struct shell *shell);
/* The caller frees the line. NULL at the end of input. */
char *shell_prompt_read(void);
void shell_prompt_close(void);

#endif
