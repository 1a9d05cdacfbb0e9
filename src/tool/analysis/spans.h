/* What a profile's spans add up to, by name. */
#ifndef TOOL_ANALYSIS_SPANS_H
#define TOOL_ANALYSIS_SPANS_H

#include "tool/model/profile.h"

/* False, with an error that says how to record them, for a profile that has none. */
bool spans_require(const struct profile *profile, struct error *error);

/* What a set of labels says about its innermost span. */
struct span_place {
    string_id name;    /* 0 outside every span */
    string_id kind;    /* LABEL_REQUEST or LABEL_JOB, if it is one of those */
    bool is_in_work;   /* it, or one around it, has a kind */
    bool is_outermost; /* of those that are counted in the profile, as filters have left it */
};

/* One for each set of labels. The caller frees the array. */
struct span_place *spans_places(const struct profile *profile);

struct span_row {
    string_id name;
    string_id kind;
    bool is_outermost; /* at least once */
    int64_t count;
    int64_t total_ns;
    int64_t p50_ns;
    int64_t p95_ns;
    int64_t max_ns;
};

typedef VECTOR(struct span_row) span_rows;

/* The largest total first. */
span_rows spans_rows(const struct profile *profile);

typedef VECTOR(span_id) span_ids;

/* The outermost of the spans that were kept, the slowest first. */
span_ids spans_slowest(const struct profile *profile);

#endif
