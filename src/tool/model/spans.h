/* Keeping a profile's tables of spans: copying them, and holding them to their bounds. */
#ifndef TOOL_MODEL_SPANS_H
#define TOOL_MODEL_SPANS_H

#include "tool/model/copier.h"

/* Before a LABEL_SPAN: a number that tells it from others that were open on the thread at the same
 * time. The first of them has none. */
#define LABEL_SPAN_LANE "span_lane"

/* Appends all of them to the copier's target, `shift_ns` later. */
void spans_copy(struct copier *copier, int64_t shift_ns);

/* Joins the rows that differ only in their amounts, keeps only the slowest spans, and sorts those
 * by time. */
void spans_compact(struct profile *profile);

/* The name of the innermost span of a set of labels, or 0. */
static inline string_id spans_name(const struct profile *profile, labels_id labels)
{
    return profile_label(profile, labels, LABEL_SPAN);
}

/* A sum of counts or times, which stays at the limit if a file's numbers are absurd. */
static inline void spans_add(int64_t *sum, int64_t amount)
{
    if (__builtin_add_overflow(*sum, amount, sum))
        *sum = INT64_MAX;
}

static inline int64_t spans_end_ns(const struct span *span)
{
    int64_t end_ns = span->time_ns;
    spans_add(&end_ns, span->duration_ns);
    return end_ns;
}

static inline int64_t spans_mean_ns(const struct span_total *total)
{
    return total->total_ns / GREATER(total->count, 1);
}

#endif
