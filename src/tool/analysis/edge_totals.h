/* Totals for a profile that has calls but no stacks. For tally.c. */
#ifndef TOOL_ANALYSIS_EDGE_TOTALS_H
#define TOOL_ANALYSIS_EDGE_TOTALS_H

#include "tool/analysis/cost.h"
#include "tool/analysis/grouping.h"

/* `costs` come with their selves. A group's total becomes its self plus its calls out. Calls within
 * a cycle count some cost twice, so there the total is capped at that of the whole cycle. */
void edge_totals_add(const struct profile *profile, const struct grouping *grouping, size_t metric,
                     struct cost *costs);

#endif
