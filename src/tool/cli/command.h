/* A command is one file in this folder with one row of this table. Parsing, --help, the manual
 * page and the shells' completions all come from the row. */
#ifndef TOOL_CLI_COMMAND_H
#define TOOL_CLI_COMMAND_H

#include "tool/util/error.h"
#include "tool/util/vector.h"

enum exit_status { EXIT_OK, EXIT_FAILED, EXIT_USAGE };

#define DEFAULT_PROFILE_PATH "profile.chiri"

struct option_spec {
    const char *name;       /* without its dashes */
    char letter;            /* or 0 */
    const char *value_name; /* NULL for a flag; FILE and OUT complete as paths */
    const char *help;
    const char *choices;    /* words to complete, with spaces between; they are not enforced */
    bool is_value_optional; /* so it is given only as --NAME=VALUE */
};

struct given_option {
    const struct option_spec *spec;
    const char *value;
};

/* A parsed command line. */
struct arguments {
    VECTOR(struct given_option) options;
    VECTOR(char *) operands; /* followed by NULL */
};

struct command {
    const char *name;
    const char *summary;
    const char *usage; /* what follows "chiri NAME" */
    const char *description;
    /* Lists of options, so that commands can share some. Each ends with a row of zeroes. */
    const struct option_spec *options[4];
    const char *examples; /* one a line */
    size_t most_operands;
    /* The operands are a program and its arguments: options end at the first. */
    bool runs_program;
    /* Returns the exit status. If it sets `error`, main() prints that; command_failed() suits. */
    int (*run)(const struct arguments *arguments, struct error *error);
};

extern const struct command record_command, top_command, report_command, annotate_command,
    view_command, shell_command, diff_command, merge_command, info_command, export_command,
    stat_command, doctor_command, finish_command, snapshot_command, stacks_command,
    completions_command, manual_command;

/* In the order of chiri --help. Ends with NULL. */
extern const struct command *const all_commands[];

static inline int command_failed(const struct error *error)
{
    return error->is_usage ? EXIT_USAGE : EXIT_FAILED;
}

/* Prints "chiri: ..." on standard error, with names kept as text. */
void command_say(const char *format, ...) PRINTF_LIKE(1);

#endif
