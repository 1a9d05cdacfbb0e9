/* Parsing a command's line, and reading its options by their long names. */
#ifndef TOOL_CLI_ARGUMENTS_H
#define TOOL_CLI_ARGUMENTS_H

#include "tool/cli/command.h"
#include "tool/process/proc.h"

/* `words` follows the command's name and ends with NULL. Every command has the flag "help". */
bool arguments_parse(const struct command *command, char **words, struct arguments *arguments,
                     struct error *error);
void arguments_free(struct arguments *arguments);

bool arguments_has(const struct arguments *arguments, const char *name);
/* The last value given, or `otherwise`. */
const char *arguments_text(const struct arguments *arguments, const char *name,
                           const char *otherwise);
/* These leave `value` alone when the option was not given. */
bool arguments_integer(const struct arguments *arguments, const char *name, int64_t least,
                       int64_t most, int64_t *value, struct error *error);
bool arguments_real(const struct arguments *arguments, const char *name, double least, double most,
                    double *value, struct error *error);
/* Appends the ids of each -p. */
bool arguments_pids(const struct arguments *arguments, thread_list *pids, struct error *error);
const char *arguments_operand(const struct arguments *arguments, size_t index,
                              const char *otherwise);

#endif
