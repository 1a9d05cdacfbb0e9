/* The text of --help. */
#ifndef TOOL_CLI_HELP_H
#define TOOL_CLI_HELP_H

#include <stdio.h>

#include "tool/cli/command.h"

/* The command that is listed after `previous` (NULL: the first), or NULL. Commands without a
 * summary are for chiri's own use and are not listed. */
const struct command *help_next_command(const struct command *previous);

/* The option of `command` after `previous` (NULL: the first), or NULL. */
const struct option_spec *help_next_option(const struct command *command,
                                           const struct option_spec *previous);

#define HELP_TAGLINE "profiles native, interpreted and JIT-compiled code"

void help_print_overview(FILE *stream);
void help_print_command(FILE *stream, const struct command *command);

#endif
