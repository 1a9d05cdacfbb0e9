/* Spans, as chiri/chiri.h describes them. Async-signal-safe. For a thread inside the agent. */
#ifndef AGENT_API_SPANS_SPANS_H
#define AGENT_API_SPANS_SPANS_H

#include "agent/api/spans/paths.h"

uint64_t spans_begin(struct thread *thread, struct span_step step);
void spans_rename(struct thread *thread, uint64_t handle, const char *name);
void spans_end(struct thread *thread, uint64_t handle);
uint64_t spans_switch(struct thread *thread, uint64_t handle);

#endif
