/* Shows what `chiri stat` measured. */
#ifndef TOOL_VIEWS_STAT_H
#define TOOL_VIEWS_STAT_H

#include "tool/sources/stat.h"
#include "tool/util/terminal.h"

void stat_print(const struct terminal *terminal, const struct stat_runs *runs);
void stat_print_json(FILE *stream, const struct stat_runs *runs);

#endif
