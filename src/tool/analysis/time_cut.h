/* Cuts a finished profile down to a part of its time, by its timeline. */
#ifndef TOOL_ANALYSIS_TIME_CUT_H
#define TOOL_ANALYSIS_TIME_CUT_H

#include "tool/analysis/time_range.h"
#include "tool/model/profile.h"

/* From its start to its end. */
struct time_range time_cut_extent(const struct profile *profile);

/* Whether the metric is one that a timeline accounts for. The profile's may be empty. */
bool time_cut_has_times(const struct profile *profile, size_t metric);

/* Leaves the part of the timed metrics that fell into `range`, which lies inside `whole`, and the
 * other metrics as they are. Where the timeline was thinned, the part is an estimate, and is marked
 * as one. */
void time_cut_timed(struct profile *profile, struct time_range whole, struct time_range range);

/* Sets the metric to 0 everywhere. */
void time_cut_clear(struct profile *profile, size_t metric);
/* Removes the samples that have no value left. */
void time_cut_drop_empty(struct profile *profile);

/* --since and --until on one profile. The metrics that have no times are removed, and it is an
 * error if `metric` (NULL: the default) is one of them. */
bool time_cut_apply(struct profile *profile, struct time_bounds bounds, const char *metric,
                    struct error *error);

#endif
