/* Kernel time that no tick has claimed yet. Async-signal-safe. */
#ifndef AGENT_CPU_BACKLOG_H
#define AGENT_CPU_BACKLOG_H

#include <stdbool.h>
#include <stdint.h>

struct backlog {
    int64_t ns;      /* as it stood when it last grew */
    int quiet_ticks; /* since then */
};

/* Called at each tick in user code. True when much is unclaimed and its growth has ended: the next
 * tick in the kernel may then be far off, in code that had no part in it. */
bool backlog_is_left_behind(struct backlog *backlog, int64_t unclaimed_ns, int64_t tick_ns,
                            int64_t period_ns);

#endif
