/* Gives waits the stacks that other samples of the same time have: the stack of a lock's holder,
 * and for a thread that was seen from outside, the stack with which it waited for a processor.
 * Those samples may be in any spool, so this is done last, by the timeline. */
#ifndef TOOL_DECODE_MODES_WALL_JOINS_H
#define TOOL_DECODE_MODES_WALL_JOINS_H

#include "common/spool/wall.h"
#include "tool/model/profile.h"
#include "tool/util/word_map.h"

/* A part of one thread's time. */
struct stretch {
    uint32_t tid;
    uint32_t kind; /* an enum holder_state */
    int64_t start_ns;
    int64_t end_ns;
    stack_id stack;
    thread_id thread;
    bool is_in_long_wait; /* of another thread, for the mutex that it holds */
};

/* All zeroes has none. Until the joins are made, a sample's `holder` is the number of a request. */
struct wall_joins {
    VECTOR(struct wait_frame) requests;
    struct word_map number_of_request;
    VECTOR(struct stretch) stretches;
};

/* `wait` has a holder, or is WAIT_CPU. */
uint32_t wall_joins_request(struct wall_joins *joins, struct wait_frame wait);

/* For a sample that ends in PSEUDO_HOLDING. */
void wall_joins_add_holding(struct wall_joins *joins, const struct profile *profile,
                            thread_id thread, stack_id stack, int64_t time_ns);

/* Changes the samples, and frees the joins' contents. */
void wall_joins_make(struct wall_joins *joins, struct profile *profile, int64_t period_ns);

#endif
