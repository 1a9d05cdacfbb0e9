/* The tables of `chiri top`. Each row is one line, after one line of titles. */
#ifndef TOOL_VIEWS_TOP_H
#define TOOL_VIEWS_TOP_H

#include "tool/analysis/ranking.h"
#include "tool/util/terminal.h"

/* One line: what was measured, in how long, and of which program. */
void top_print_heading(const struct terminal *terminal, const struct profile *profile);

/* As ranking_create(). By line, a frame without one counts as its caller does, and so does a native
 * frame beneath an interpreted one: the table of functions has those. */
struct ranking top_rank(const struct profile *profile, enum grouping_kind kind,
                        enum ranking_order order);

/* Keeps the rows that match `pattern`, or whose function does. */
bool top_filter_rows(struct ranking *ranking, const struct profile *profile, const char *pattern,
                     struct error *error);

/* At most `count` rows, from `first` on. */
void top_print_rows(const struct terminal *terminal, const struct profile *profile,
                    const struct ranking *ranking, size_t first, size_t count);

/* The heading, the hottest functions and the hottest lines, for an output that is no screen. */
void top_print_plain(const struct terminal *terminal, const struct profile *profile,
                     enum ranking_order order);

#endif
