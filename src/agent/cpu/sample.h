/* Puts CPU time under a stack, and keeps slow walks from taking the program's time.
 * Async-signal-safe. */
#ifndef AGENT_CPU_SAMPLE_H
#define AGENT_CPU_SAMPLE_H

#include <ucontext.h>

#include "agent/runtime/thread.h"

void cpu_sample_start(struct thread *thread, int64_t clock_ns);

/* Accounts for `ns` too. Without a context, the time was the agent's own. */
void cpu_sample_take(struct thread *thread, const ucontext_t *context, int64_t ns, bool is_kernel);

/* Time during which the signal was blocked. The context, if any, is where it was opened again. */
void cpu_sample_blocked(struct thread *thread, const ucontext_t *context, int64_t ns);

void cpu_sample_write(struct thread *thread, spool_ref stack, int64_t ns, bool is_sample);

/* Writes the time of the samples that were passed over after a slow walk. */
void cpu_sample_flush(struct thread *thread);

#endif
