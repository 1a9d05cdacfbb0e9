/* The rows of a flat report, heaviest first. */
#ifndef TOOL_ANALYSIS_RANKING_H
#define TOOL_ANALYSIS_RANKING_H

#include "tool/analysis/tally.h"

struct row {
    const char *name;
    function_id function; /* or 0 */
    uint32_t group;
    struct cost cost;
    uint8_t inlining; /* an enum inlining, in a tree */
};

struct ranking {
    struct grouping grouping;
    VECTOR(struct row) rows; /* none that cost nothing */
    int64_t whole;
};

enum ranking_order { RANK_BY_SELF, RANK_BY_TOTAL };

/* Of the profile's default metric. Rows of equal cost are in the order of their names. What
 * --own finds outside the program's own code is last. */
struct ranking ranking_create(const struct profile *profile, struct grouping_key key,
                              enum ranking_order order);
/* The same, from a cost for each group. It takes the grouping over. */
struct ranking ranking_of_costs(struct grouping grouping, const struct cost *costs,
                                enum ranking_order order);
void ranking_free(struct ranking *ranking);

/* For qsort() over rows. */
int ranking_compare_totals(const void *left, const void *right);

#endif
