/* What --since and --until mean. Times here are nanoseconds since 1970, or, for a profile that does
 * not say when it began, since its start. */
#ifndef TOOL_ANALYSIS_TIME_RANGE_H
#define TOOL_ANALYSIS_TIME_RANGE_H

#include "tool/util/error.h"
#include "tool/util/units.h"

struct time_range {
    int64_t start_ns;
    int64_t end_ns;
};

/* As the user wrote them; NULL leaves that end open. */
struct time_bounds {
    const char *since;
    const char *until;
};

static inline int64_t time_range_length(struct time_range range)
{
    return range.end_ns - range.start_ns;
}

static inline struct time_range time_range_overlap(struct time_range left, struct time_range right)
{
    int64_t start_ns = GREATER(left.start_ns, right.start_ns);
    return (struct time_range){ start_ns, GREATER(start_ns, LESSER(left.end_ns, right.end_ns)) };
}

/* The part of `whole` that the bounds choose. It is an error if there is none. A `whole` that
 * starts at 0 has no date, and takes only spans. */
bool time_range_resolve(struct time_bounds bounds, struct time_range whole,
                        struct time_range *range, struct error *error);

/* 2026-03-01 14:05:30, in the local zone. */
struct number_text time_range_clock(int64_t unix_ns);

#endif
