/* The tallies of objects, and which of them each live object belongs to. One thread at a time may
 * use this. A function that takes a thread needs it to be inside the agent. */
#ifndef AGENT_RUBY_ALLOCATIONS_CENSUS_H
#define AGENT_RUBY_ALLOCATIONS_CENSUS_H

#include "agent/ruby/events.h"
#include "agent/runtime/thread.h"

/* With the GVL, and outside the agent. It may raise. False for want of a function or of memory. */
bool census_prepare(void);

/* For a new spool: the objects that are alive already belong to no tally. */
void census_clear(void);

/* For when the address of one object may come to be another's. */
void census_forget_addresses(void);

/* Counts the event's object, which odds_pick() has picked. */
void census_add(struct thread *thread, const struct ruby_event *event);

/* `birth` is what births_take() gave for an object that is being freed. */
void census_subtract(struct thread *thread, uint32_t birth, ruby_value object);

/* Makes the live values those of the objects in the heap now, with all their bytes. Not for hooks.
 */
void census_settle(struct thread *thread);
/* Goes back to the bytes of their slots, which is all that census_subtract() can know. */
void census_unsettle(struct thread *thread);

/* Takes the live objects over into the next spool. */
void census_move(struct spool_move *move);

#endif
