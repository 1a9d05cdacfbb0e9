/* Has a traced thread wait for chiri where its breakpoints must be seen to first: before it runs,
 * at the end of an exec, and when a breakpoint sends it the tracer's signal. No thread waits for a
 * chiri that is stopped. */
#ifndef TOOL_SOURCES_CALLS_HOLDS_H
#define TOOL_SOURCES_CALLS_HOLDS_H

#include "tool/process/tracer.h"

struct hold {
    uint64_t number;
    pid_t tid;                 /* 0 when no thread is held any more */
    int32_t refusal;           /* in the first message, which holds no thread: an errno, or 0 */
    bool has_missed;           /* threads go on without chiri, until it runs again */
    struct copy_header thread; /* the registers and the thread pointer, at a signal */
};

/* Traces the processes and all that they start. Whatever the result, call tracer_end() later. */
bool holds_start(struct tracer *tracer, const pid_t *pids, size_t count, struct error *error);

/* False if no thread is held within that time. */
bool holds_next(const struct tracer *tracer, int timeout_ms, struct hold *hold);
void holds_release(const struct tracer *tracer, const struct hold *hold);

#endif
