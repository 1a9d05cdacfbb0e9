/* The HTML report of the profile that a command was given. */
#ifndef TOOL_CLI_PAGE_H
#define TOOL_CLI_PAGE_H

#include "tool/cli/arguments.h"
#include "tool/util/buffer.h"

/* What page_make() reads besides input_options and selection_options, for a command's row. */
extern const struct option_spec page_options[];

/* Loads `input` and appends its page to `page`. */
bool page_make(const struct arguments *arguments, const char *input, struct buffer *page,
               struct error *error);

#endif
