/* Two profiles side by side, with each change set against what sampling alone would give.
 *
 * The samples that land in a row are taken as a Poisson count. If nothing changed, the difference
 * of two sums A and B, of samples that weigh a and b, has the variance A*b + B*a. A change is
 * significant beyond 3 standard deviations, or more where so many rows are compared that 3 would
 * flag one of them in over 5% of comparisons. viewer/noise.js makes the same test. */
#ifndef TOOL_ANALYSIS_COMPARISON_H
#define TOOL_ANALYSIS_COMPARISON_H

#include "tool/analysis/grouping.h"

struct change {
    int64_t before;
    int64_t after;
    int64_t noise; /* the largest difference that is not significant; 0 for exact metrics */
};

struct changed_row {
    const char *name;
    struct change self;
    struct change total;
};

struct comparison {
    const char *metric;
    const char *unit;
    struct grouping_key key;
    bool has_totals;
    bool is_normalized;
    struct change whole;
    /* Significant changes of self first, then those of total alone, then the rest; the largest
     * first within each. */
    VECTOR(struct changed_row) rows;
    struct profile *names;
};

static inline int64_t change_size(struct change change)
{
    return change.after - change.before;
}

static inline bool change_is_significant(struct change change)
{
    return llabs(change_size(change)) > change.noise;
}

/* Whether the profiles' default metrics are the same. The paths are for the message. */
bool comparison_check(const struct profile *const profiles[2], const char *const paths[2],
                      struct error *error);

/* `profiles` are selections from `sources`. Rows match by name, and files and lines as
 * row_matching.h says. `normalize` scales the first profile to the second's total. */
struct comparison comparison_create(const struct profile *const profiles[2],
                                    const struct profile *const sources[2], struct grouping_key key,
                                    bool normalize);
void comparison_free(struct comparison *comparison);

/* The row whose self grew most, significantly and by more than `percent` of the first profile's
 * total. Gives a row named NULL if the whole did so, and false if nothing did. */
bool comparison_find_regression(const struct comparison *comparison, double percent,
                                struct changed_row *regression);

#endif
