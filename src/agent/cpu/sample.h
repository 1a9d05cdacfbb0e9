/* Turns the account's charges into samples, and keeps slow walks from taking the program's time.
 * Async-signal-safe. */
#ifndef AGENT_CPU_SAMPLE_H
#define AGENT_CPU_SAMPLE_H

#include <ucontext.h>

#include "agent/cpu/state.h"

/* Once the account is open. */
void cpu_sample_start(struct thread *thread);

/* Gives `event` to the thread's account, and writes what that charges. `context` is where the
 * thread is; NULL will do for events that charge no present stack. */
void cpu_sample_event(struct thread *thread, struct cpu_event event, const ucontext_t *context);

/* Writes what CPU_END would charge to `other`. That may be running, so this only reads its account,
 * and writes through a writer of its own. */
void cpu_sample_settle_other(struct thread *thread, struct thread *other, struct cpu_event event);

/* Time that has no stack but the one frame. */
void cpu_sample_pseudo(struct thread *thread, enum pseudo_frame frame, int64_t ns);

/* Writes the time of the samples that were passed over after a slow walk. */
void cpu_sample_flush(struct thread *thread);

#endif
