/* Shows what `chiri stat` measured. */
#ifndef TOOL_VIEWS_STAT_H
#define TOOL_VIEWS_STAT_H

#include "tool/sources/stat.h"
#include "tool/util/terminal.h"

/* Of two commands, the second is compared with the first. Each has run. */
void stat_print(const struct terminal *terminal, const struct stat_runs *commands, size_t count);
void stat_print_json(FILE *stream, const struct stat_runs *commands, size_t count);

#endif
