/* Deferred call chains. The kernel may leave the user's part of a stack out of a sample, and give
 * it in a record of its own when the thread returns to user code. A cookie links the two. */
#ifndef TOOL_FORMATS_PERF_DEFERRED_H
#define TOOL_FORMATS_PERF_DEFERRED_H

#include "tool/formats/perf_counters.h"
#include "tool/util/word_map.h"

struct deferred_hit {
    struct sample sample;
    struct perf_hit hit;
    uint64_t cookie;
    bool is_in_kernel;
};

/* All zeroes is empty. */
struct perf_deferred {
    VECTOR(struct deferred_hit) hits;
    struct word_map stacks; /* by cookie */
};

/* The sample's stack has the kernel's frames, or else at most the interrupted one of the user. */
void perf_deferred_add_hit(struct perf_deferred *deferred, struct deferred_hit hit);
void perf_deferred_add_stack(struct perf_deferred *deferred, uint64_t cookie, stack_id stack);

/* Counts the hits. A stack whose other part never came begins with FRAME_NAME_TRUNCATED. */
bool perf_deferred_count(const struct perf_deferred *deferred, struct perf_counters *counters,
                         struct error *error);
void perf_deferred_free(struct perf_deferred *deferred);

#endif
