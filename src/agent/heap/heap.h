/* Heap mode, as the rest of the agent sees it. */
#ifndef AGENT_HEAP_HEAP_H
#define AGENT_HEAP_HEAP_H

#include "common/base/compiler.h"

/* Whether the program's calls of malloc come to this library. Not for handlers. */
bool heap_sees_malloc(void);

#endif
