/* How every command gets the profile that it was given. */
#ifndef TOOL_CLI_INPUT_H
#define TOOL_CLI_INPUT_H

#include "tool/cli/arguments.h"
#include "tool/model/profile.h"

/* The options that input_open() reads, for a command's row. */
extern const struct option_spec input_options[];

/* Loads `path`, first finishing a recording that was left behind for it, and prints the profile's
 * warnings on standard error. */
struct profile *input_open(const struct arguments *arguments, const char *path,
                           struct error *error);

#endif
