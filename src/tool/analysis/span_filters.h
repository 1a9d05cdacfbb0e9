/* --span and --instance, and what any filter leaves of a profile's spans. */
#ifndef TOOL_ANALYSIS_SPAN_FILTERS_H
#define TOOL_ANALYSIS_SPAN_FILTERS_H

#include "tool/model/profile.h"

/* Set by a selection of spans. Its number is that of --instance, or 0. */
#define FACT_SPANS_CHOSEN "spans_chosen"

struct span_choice {
    bool *drops_thread;
    bool *drops_labels;
    bool is_by_name;
    span_id instance; /* or 0 */
    int64_t rank;     /* its place among the slowest, from 1 */
};

/* Drops the sets of labels that are in no span of that name; or, if there is none, in no span whose
 * name matches it as a pattern. */
bool span_filters_by_name(const struct profile *profile, const char *pattern,
                          struct span_choice *choice, struct error *error);

/* Chooses the slowest, or the Nth slowest, of the outermost spans that are left. */
bool span_filters_by_rank(const struct profile *profile, const char *word,
                          struct span_choice *choice, struct error *error);

/* For each event, whether it happened in that span. The caller frees the array. */
bool *span_filters_events(const struct profile *profile, span_id instance);

/* Sets the spans, their totals and their repeats in `result`, which has the source's threads and
 * labels, and none of those yet. */
void span_filters_keep(const struct profile *source, const struct span_choice *choice,
                       struct profile *result);

#endif
