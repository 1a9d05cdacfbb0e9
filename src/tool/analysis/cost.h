/* What one row of a report measured. */
#ifndef TOOL_ANALYSIS_COST_H
#define TOOL_ANALYSIS_COST_H

#include "common/base/compiler.h"

struct cost {
    int64_t self;
    int64_t total;
    int64_t calls;     /* 0 when the profile does not count them */
    bool is_recursive; /* in a profile of edges, the total is then an upper bound */
};

#endif
