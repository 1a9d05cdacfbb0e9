/* How fast the processor runs code like the hooks' just now. A busy sibling thread or a change of
 * frequency moves that by half within milliseconds, so the cost of an event is kept in paces. */
#ifndef AGENT_CALLS_PACE_H
#define AGENT_CALLS_PACE_H

#include <stdint.h>

/* The ticks that a fixed piece of work takes: at least 1, and about a microsecond's worth by the
 * counter. Async-signal-safe. */
int64_t pace_measure(void);

#endif
