/* Which report to print. */
#ifndef TOOL_VIEWS_REPORT_OPTIONS_H
#define TOOL_VIEWS_REPORT_OPTIONS_H

#include "tool/analysis/ranking.h"

enum report_shape { REPORT_FLAT, REPORT_TREE, REPORT_CALLERS, REPORT_PEEK, REPORT_SPANS };

enum { REPORT_EVERY_ROW = 0, REPORT_DEFAULT_LIMIT = -1 };

struct report_options {
    enum report_shape shape;
    bool has_key; /* else the key that suits the profile */
    struct grouping_key key;
    enum ranking_order order;
    int64_t limit;
    const char *limit_hint; /* how to ask for every row; NULL is "--limit 0" */
    const char *peek;       /* the pattern of REPORT_PEEK */
    bool is_json;
    bool shows_startup; /* trees begin at _start, not at main */
    bool is_brief;      /* only the table: no heading, and no word of the rows left out */
};

#endif
