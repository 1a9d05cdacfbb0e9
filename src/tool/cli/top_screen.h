/* What `chiri top` shows on a terminal, and the keys that change it. */
#ifndef TOOL_CLI_TOP_SCREEN_H
#define TOOL_CLI_TOP_SCREEN_H

#include "tool/analysis/ranking.h"
#include "tool/analysis/recent_windows.h"
#include "tool/analysis/selection.h"

/* Start with the first five set. */
struct top_screen {
    struct recent_windows *recent;
    struct selection selection;
    enum ranking_order order;
    int64_t span_ns;
    const char *output;

    struct profile *sum;   /* NULL before the first window */
    struct profile *shown; /* the selection of that */
    enum grouping_kind kind;
    bool is_paused;
    struct buffer filter;
    bool is_editing_filter;
    /* The cursor keeps to its row by name once it has been moved. */
    size_t cursor;
    struct buffer cursor_name;
    size_t first_row;
    struct buffer callers_of; /* a function's name, while its callers are shown */
    struct buffer message;    /* until the next key */
    struct buffer warning;
};

/* Sums the last seconds anew, unless it is paused. False for a selection that cannot be made. */
bool top_screen_update(struct top_screen *top, struct error *error);

void top_screen_draw(struct top_screen *top);

/* False for the key that quits. */
bool top_screen_press(struct top_screen *top, int key);

void top_screen_free(struct top_screen *top);

#endif
