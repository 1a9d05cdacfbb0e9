/* The CPythons in this process, found by the symbols of each new module. No code of theirs is run.
 * There can be several: an extension may bring a libpython along. Async-signal-safe. */
#ifndef AGENT_PYTHON_VMS_H
#define AGENT_PYTHON_VMS_H

#include "agent/runtime/thread.h"
#include "common/python/codes.h"

/* Never freed. Its memory may be read only while its code is on a stack. */
struct python_vm {
    struct python_vm *next;
    const struct unwind_module *module;
    struct python_target target;
    struct python_cache *cache; /* NULL unless its frames can be read */
    _Atomic uint32_t written_epoch;
};

extern _Atomic(struct python_vm *) python_vms __attribute__((visibility("hidden")));

void python_vms_notice(const struct unwind_module *module);

/* Tells the spool of the VM, unless it knows. For a thread inside the agent. */
void python_vm_describe(struct python_vm *vm, struct thread *thread);

#endif
