/* Adds a thread's Python frames to a stack that is being captured. Async-signal-safe. */
#ifndef AGENT_PYTHON_WEAVE_H
#define AGENT_PYTHON_WEAVE_H

#include "agent/python/vms.h"
#include "agent/runtime/stack.h"

/* The walk has frames of the VM, which is readable. */
void python_weave(const struct python_vm *vm, struct capture *capture);

#endif
