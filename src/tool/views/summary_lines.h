/* The summary's lines of source, for a program whose heaviest functions are not its own. */
#ifndef TOOL_VIEWS_SUMMARY_LINES_H
#define TOOL_VIEWS_SUMMARY_LINES_H

#include "tool/model/profile.h"
#include "tool/util/terminal.h"

/* `shown` is `profile` as the summary's table has it. Returns whether the lines were the program's
 * own: an interpreted program that has none gets those of its packages. */
bool summary_print_lines(const struct terminal *terminal, const struct profile *profile,
                         const struct profile *shown);

#endif
