#include "agent/python/vms.h"

#include "agent/runtime/dynamic.h"
#include "agent/runtime/memory.h"

_Atomic(struct python_vm *) python_vms;

static uintptr_t find_symbol(void *file, const char *name)
{
    return dynamic_find_address(file, name);
}

void python_vms_notice(const struct unwind_module *module)
{
    struct dynamic file;
    struct python_target target;
    struct probing_window probing;
    memory_open_window(&probing, 0, 0);
    if (!dynamic_open_mapped(&file, module->start, module->bias) ||
        !python_target_find(&target, &probing.window, find_symbol, &file))
        return;
    struct python_vm *vm = memory_take(sizeof *vm);
    if (!vm)
        return;
    vm->module = module;
    vm->target = target;
    vm->cache = target.support == PYTHON_READABLE ? memory_take(sizeof *vm->cache) : NULL;
    for (vm->next = python_vms; !atomic_compare_exchange_weak(&python_vms, &vm->next, vm);) {
    }
}

void python_vm_describe(struct python_vm *vm, struct thread *thread)
{
    if (atomic_load_explicit(&vm->written_epoch, memory_order_relaxed) == thread->epoch)
        return;
    struct python_vm_record record = {
        .in_vm = frame_native(vm->module->number, vm->module->start - vm->module->bias),
        .version = vm->target.version,
        .support = vm->target.support,
    };
    if (writer_add(&thread->writer, RECORD_PYTHON_VM, &record, sizeof record, NULL, 0))
        atomic_store_explicit(&vm->written_epoch, thread->epoch, memory_order_relaxed);
}
