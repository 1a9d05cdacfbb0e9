/* What stands next to a row of a report: its callers, its callees, and the places that cause it. */
#ifndef TOOL_ANALYSIS_RELATIONS_H
#define TOOL_ANALYSIS_RELATIONS_H

#include "tool/analysis/ranking.h"

/* The part of the cost of the group `subject` that goes with `other`. */
struct relation {
    uint32_t subject;
    struct row other;
    const char *callee; /* see relations_of_calls_out() */
};

/* Sorted by subject, and heaviest first within each. Of the profile's default metric. */
struct relations {
    VECTOR(struct relation) list;
    struct grouping places; /* owns the names of lines */
};

/* `functions` is by function, and `is_wanted` has a flag for each of its groups. */
struct relations relations_of_callers(const struct profile *profile,
                                      const struct grouping *functions, const bool *is_wanted);
struct relations relations_of_callees(const struct profile *profile,
                                      const struct grouping *functions, const bool *is_wanted);
/* The line of the nearest interpreted frame above each wanted function. */
struct relations relations_of_interpreted_lines(const struct profile *profile,
                                                const struct grouping *functions,
                                                const bool *is_wanted);

/* For a grouping of samples: the last line of each stack, which is an interpreted one if there is
 * any. */
struct relations relations_of_last_lines(const struct profile *profile,
                                         const struct grouping *grouping);

/* For a grouping by holder: the line at which each was. */
struct relations relations_of_holders_lines(const struct profile *profile,
                                            const struct grouping *grouping);

/* What causes the self of each wanted function, such as [kernel]: the function that called it,
 * with the nearest of the program's own functions above that as `other.function`. */
struct relations relations_of_causes(const struct profile *profile,
                                     const struct grouping *functions, const bool *is_wanted);

/* In a profile that --own has selected, the self of each group by its last line, and by what that
 * line called, which is NULL for the line's own work. */
struct relations relations_of_calls_out(const struct profile *profile,
                                        const struct grouping *grouping);

/* The relations of one subject: returns the first, and sets `count`. */
const struct relation *relations_find(const struct relations *relations, uint32_t subject,
                                      size_t *count);
void relations_free(struct relations *relations);

#endif
