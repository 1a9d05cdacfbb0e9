/* The windows of a recording as they arrive, and their sums. */
#ifndef TOOL_ANALYSIS_RECENT_WINDOWS_H
#define TOOL_ANALYSIS_RECENT_WINDOWS_H

#include "tool/model/profile.h"
#include "tool/util/buffer.h"

struct recent_window {
    struct buffer file;
    int64_t wall_ns;
    struct profile *profile; /* while it is among the last seconds; otherwise NULL */
};

/* All zeroes has none. The oldest are dropped when their files take 64 MiB. */
struct recent_windows {
    VECTOR(struct recent_window) windows;
    size_t file_bytes;
};

/* Takes over a .chiri file. Returns its profile, which holds until the next call; or NULL. */
const struct profile *recent_windows_add(struct recent_windows *recent, struct buffer file,
                                         struct error *error);

/* The sum over about the last `span_ns`, with the levels of the last window; for the caller to
 * free. There must be a window. */
struct profile *recent_windows_sum(struct recent_windows *recent, int64_t span_ns,
                                   struct error *error);
/* The same over all that is kept. */
struct profile *recent_windows_sum_all(const struct recent_windows *recent, struct error *error);

void recent_windows_free(struct recent_windows *recent);

#endif
