/* The HTML report of the profile that a command was given. */
#ifndef TOOL_CLI_PAGE_H
#define TOOL_CLI_PAGE_H

#include "tool/analysis/selection.h"
#include "tool/cli/arguments.h"
#include "tool/util/buffer.h"

/* What page_make() reads besides input_options and selection_options, for a command's row. */
extern const struct option_spec page_options[];

/* Appends the page of `profile`, which was read from `input` and has every frame, to `page`. It
 * opens at the source of `listed`, unless that is 0. */
bool page_render(const struct arguments *arguments, const char *input,
                 const struct profile *profile, const struct selection *selection,
                 function_id listed, struct buffer *page, struct error *error);

/* Loads `input` and appends its page to `page`. */
bool page_make(const struct arguments *arguments, const char *input, struct buffer *page,
               struct error *error);

#endif
