/* What ran many times inside one outermost span, as an N+1 query does, and from which lines. */
#ifndef TOOL_ANALYSIS_SPAN_REPEATS_H
#define TOOL_ANALYSIS_SPAN_REPEATS_H

#include "tool/model/profile.h"

enum { REPEAT_MOST_LINES = 3 };

struct repeat_line {
    frame_id frame; /* the nearest of the program's own */
    double share;   /* of the runs, from samples of them */
};

struct repeat {
    string_id outer_name;
    string_id name;
    bool has_inner_spans;
    int64_t outer_count;     /* in which it was repeated */
    int64_t all_outer_count; /* of that name */
    int64_t all_outer_ns;
    int64_t count;
    int64_t most; /* in one */
    int64_t total_ns;
    size_t line_count;
    struct repeat_line lines[REPEAT_MOST_LINES];
};

typedef VECTOR(struct repeat) repeat_list;

/* Those without spans inside them come first, as a query does before the view that holds it; then
 * by time. */
repeat_list span_repeats_find(const struct profile *profile);

#endif
