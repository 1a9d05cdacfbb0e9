/* What the parts of annotate's output share. */
#ifndef TOOL_VIEWS_ANNOTATE_PARTS_H
#define TOOL_VIEWS_ANNOTATE_PARTS_H

#include "tool/disasm/listing.h"
#include "tool/util/buffer.h"
#include "tool/util/terminal.h"
#include "tool/views/annotate_options.h"

struct annotation {
    const struct terminal *terminal;
    const struct profile *profile;
    struct sources *sources;
    const struct listing *listing;
    struct annotate_options options;
};

void annotate_print_source(const struct annotation *annotation);
void annotate_print_instructions(const struct annotation *annotation);

/* A share of the function's total, in percent. */
double annotate_percent(const struct annotation *annotation, int64_t value);
/* How a row with this cost stands out. */
enum style annotate_heat(const struct annotation *annotation, int64_t value);

/* A row is a margin, then any number of parts, then its end. */
struct annotate_row {
    const struct terminal *terminal;
    struct buffer text;
    size_t width;
};

struct annotate_row annotate_row_of_titles(const struct annotation *annotation);
/* The margin is blank for a cost of 0. */
struct annotate_row annotate_row_start(const struct annotation *annotation,
                                       struct listing_cost cost);
/* The text is escaped, its tabs are expanded, and it is cut at the terminal's edge. */
void annotate_row_add(struct annotate_row *row, enum style style, const char *format, ...)
    PRINTF_LIKE(3);
void annotate_row_print(struct annotate_row *row);

/* Which of `count` rows to show: all of a short listing, else those near the rows with a cost.
 * `totals` has one for each row. The caller frees the result. */
bool *annotate_choose_rows(const struct annotation *annotation, const int64_t *totals,
                           size_t count);
/* Adds "... 12 lines left out" for the rows from `*next` to the next that is shown, and moves on.
 */
void annotate_add_gap(struct annotate_row *row, const bool *is_shown, size_t count, size_t *next,
                      const char *noun);

#endif
