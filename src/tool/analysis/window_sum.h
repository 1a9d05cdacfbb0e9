/* A folder of windows, read as one profile. */
#ifndef TOOL_ANALYSIS_WINDOW_SUM_H
#define TOOL_ANALYSIS_WINDOW_SUM_H

#include "tool/analysis/time_range.h"
#include "tool/decode/progress.h"
#include "tool/model/profile.h"

/* How many windows went into the sum. */
#define FACT_WINDOWS "windows"

struct window_request {
    struct time_bounds bounds;
    const char *metric; /* the one that will be shown, or NULL for the default */
    bool skips_events;
    progress_function *progress; /* or NULL */
    /* About how many the timeline may have before it is thinned; 0: as many as one long recording.
     */
    size_t most_events;
};

/* The sum of the windows in the range, each at its place on the timeline. Those at the range's ends
 * are cut, except in metrics that have no times. Levels are those of the last window. A window that
 * cannot be read becomes a note. */
struct profile *window_sum_load(const char *folder, const struct window_request *request,
                                struct error *error);

#endif
