/* Ticks share out a thread's time fairly only if they find it as often as chance would have it. On
 * an overloaded machine its turns may keep falling between them. Async-signal-safe. */
#ifndef AGENT_CPU_TICK_AUDIT_H
#define AGENT_CPU_TICK_AUDIT_H

#include "common/spool/writer.h"

struct tick_audit {
    int64_t placed_ns;    /* CPU time whose stack a tick chose */
    int64_t witnessed_ns; /* the ticks that found the thread in such time */
    bool has_warned;
};

/* Warns once, when the ticks are too few for chance to explain, and enough of `thread_ns` is at
 * stake. */
void tick_audit_judge(struct tick_audit *audit, struct spool_writer *writer, int64_t tick_ns,
                      int64_t thread_ns);

#endif
