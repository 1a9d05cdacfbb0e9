/* What spans add to a spool.
 *
 * The spans that are open on a thread are one label, SPAN_LABEL_KEY. Its value is their path: the
 * outermost first, each as SPAN_STEP, the key of the label that it sets if it sets one, SPAN_NAME,
 * and its name. Spans that are open side by side, as those of fibers are, have different lanes, so
 * that the samples of each can be told apart: from lane 1 up, SPAN_LANE and a byte follow
 * SPAN_STEP. Every span counts in a tally; only the slower ones are also records. */
#ifndef COMMON_SPOOL_SPANS_H
#define COMMON_SPOOL_SPANS_H

#include "common/spool/format.h"

#define SPAN_LABEL_KEY "[span]"
#define SPAN_UNNAMED "[unnamed]"
#define SPAN_OTHER_NAMES "[too many names]"
enum {
    SPAN_STEP = '\x1f',
    SPAN_NAME = '\x1e',
    SPAN_LANE = '\x1d',
    SPAN_LANE_BASE = '0',
    SPAN_LANES = 64
};

enum {
    SPAN_MOST_KEPT = 10000,     /* the slowest of all */
    SPAN_MOST_KEPT_BY_NAME = 5, /* and the slowest of each name */
    SPAN_LEAST_REPEATS = 5,     /* fewer runs inside one span are not worth a word */
};

enum { RECORD_SPAN = RECORD_FIRST_SPANS, RECORD_SPAN_RENAMED };

/* Followed by a span_repeat_record for each span that ran many times inside it. */
struct span_record {
    int64_t time_ns; /* of its beginning */
    int64_t duration_ns;
    uint32_t thread;
    spool_ref labels;
};

struct span_repeat_record {
    uint32_t path; /* a name's number; only its last step counts */
    uint32_t count;
    int64_t total_ns;
};

/* The thread's samples of that time whose paths begin with the old one belong to the new one. */
struct span_renamed_record {
    int64_t from_ns;
    int64_t until_ns;
    uint32_t old_path; /* names' numbers */
    uint32_t new_path;
};

/* The values of the tallies. One of METER_SPANS has a bucket for its stack, as a FRAME_PSEUDO. One
 * of METER_SPAN_REPEATS has the labels of the outer span, and the inner one's path as a
 * FRAME_NAMED. One of METER_SPAN_SITES has a real stack, and an estimate of the runs from there. */
enum { SPAN_COUNT, SPAN_TOTAL_NS, SPAN_MAX, SPAN_VALUES };
enum { SPAN_OUTER_COUNT = SPAN_VALUES, SPAN_REPEAT_VALUES };

/* Each power of two has 16 buckets, so the durations in one differ by 6% at most. */
enum { SPAN_BUCKET_BITS = 4, SPAN_BUCKETS = 60 << SPAN_BUCKET_BITS };

static inline uint32_t span_bucket_of(int64_t ns)
{
    if (ns < 1 << SPAN_BUCKET_BITS)
        return (uint32_t)GREATER(ns, 0);
    uint32_t shift = 63 - __builtin_clzll((uint64_t)ns) - SPAN_BUCKET_BITS;
    return (shift << SPAN_BUCKET_BITS) + (uint32_t)(ns >> shift);
}

#endif
