/* How many samples stand behind the values of a metric. */
#ifndef TOOL_ANALYSIS_SAMPLING_H
#define TOOL_ANALYSIS_SAMPLING_H

#include "tool/model/profile.h"

struct sampling {
    size_t metric;
    size_t counter;  /* a metric that is proportional to the number of samples */
    bool is_counted; /* it is that number; else the lightest stack is taken to be one sample */
    int64_t unit;    /* what one sample adds to it; 0 for an exact metric */
};

/* Give it the profile as it was read: a filter may drop the lightest stack, or add it to another.
 * The result holds for every selection from that profile. */
struct sampling sampling_of(const struct profile *profile, size_t metric);

/* The number of samples, times the unit, behind one of the profile's `samples`. */
int64_t sampling_count(const struct sampling *sampling, const struct profile *profile,
                       size_t sample);

#endif
