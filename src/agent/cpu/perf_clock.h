/* A perf event that signals the calling thread as it uses CPU time in user code. It needs no
 * privilege, and interrupts no wait. Async-signal-safe. */
#ifndef AGENT_CPU_PERF_CLOCK_H
#define AGENT_CPU_PERF_CLOCK_H

#include "common/base/compiler.h"

/* Returns the mapping that keeps the event alive, so that the program may close any descriptor;
 * or NULL, with an errno in `failure`. A fork does not inherit it. */
void *perf_clock_start(int64_t period_ns, int *failure);
void perf_clock_stop(void *clock);

#endif
