/* A comparison as a table, or as JSON. */
#ifndef TOOL_VIEWS_DIFF_H
#define TOOL_VIEWS_DIFF_H

#include "tool/analysis/comparison.h"
#include "tool/util/terminal.h"

/* `limit` is as in struct report_options. */
void diff_print(const struct terminal *terminal, const struct comparison *comparison,
                int64_t limit);
void diff_print_json(FILE *stream, const struct comparison *comparison, int64_t limit);

#endif
