/* Keeps short work of the agent's apart from something that the program does. The agent never
 * waits: it is told to come back later. Async-signal-safe. */
#ifndef AGENT_RUNTIME_GATE_H
#define AGENT_RUNTIME_GATE_H

#include <stdatomic.h>

#include "common/base/compiler.h"

struct gate {
    _Atomic int inside;
    _Atomic int closers;
    _Atomic int stuck; /* of those inside: how many have been waited for in vain */
};

/* For the agent. False while the gate is closed. */
bool gate_enter(struct gate *gate);
void gate_leave(struct gate *gate);

/* For the program. Waits for those inside, but only about a second: the caller may be a handler
 * that has interrupted one, or a collector that has stopped it. One that a handler has jumped
 * out of is waited for only once. */
void gate_close(struct gate *gate);
void gate_open(struct gate *gate);

/* In the child of a fork. */
void gate_reset(struct gate *gate);

/* A short sleep, for a loop that waits for another thread. */
void gate_nap(void);

#endif
