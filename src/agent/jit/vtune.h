/* The events of VTune's JIT interface. Its collector, a library of its own, passes them on. */
#ifndef AGENT_JIT_VTUNE_H
#define AGENT_JIT_VTUNE_H

#include "agent/runtime/export.h"

/* Exported for the collector alone. Returns whether the event was accepted. */
EXPORTED bool chiri_private_vtune_event(unsigned event, const void *data);

#endif
