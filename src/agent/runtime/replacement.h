/* Replaces the session's spool with a new one when the recording asks for that. Clocks, threads,
 * names and live blocks go on, and no measurement is lost: other threads wait meanwhile, as they
 * enter the agent. Async-signal-safe. */
#ifndef AGENT_RUNTIME_REPLACEMENT_H
#define AGENT_RUNTIME_REPLACEMENT_H

#include "agent/runtime/thread.h"

void replacement_try(struct thread *thread, uint32_t own_meters);

/* For a thread that has just entered the agent, and so holds nothing of the spool. The objects'
 * tables are used outside the agent too, so only their own hook can move them: it passes their
 * METER_BIT. An attempt that finds another thread stuck inside is made again later. */
static inline void replacement_poll(struct thread *thread, uint32_t own_meters)
{
    if (UNLIKELY(session->spool_generation !=
                 atomic_load_explicit(&session->recording->spool_generation, memory_order_relaxed)))
        replacement_try(thread, own_meters);
}

#endif
