/* Self and total. A sample counts once in a total, however often its stack recurses. The time is
 * linear in the number of stacks and samples, whatever their depth. */
#ifndef TOOL_ANALYSIS_TALLY_H
#define TOOL_ANALYSIS_TALLY_H

#include "tool/analysis/cost.h"
#include "tool/analysis/grouping.h"

/* One cost for each group. The caller frees the array. */
struct cost *tally_groups(const struct profile *profile, const struct grouping *grouping,
                          size_t metric);

/* The same for any `key_count` keys, given each stack's. Key 0 has no total beyond its self. */
struct cost *tally_stacks(const struct profile *profile, const uint32_t *key_of_stack,
                          size_t key_count, size_t metric);

bool tally_counts_calls(const struct profile *profile);

#endif
