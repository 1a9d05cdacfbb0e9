/* Takes part in every session, because a program may load a Python at any time. */
#include <link.h>

#include "agent/python/names.h"
#include "agent/python/pymalloc.h"
#include "agent/python/weave.h"
#include "agent/runtime/memory.h"
#include "common/python/stack.h"
#include "common/python/waits.h"

static bool start(const struct recording_settings *settings, bool is_forked)
{
    (void)settings;
    (void)is_forked;
    return true;
}

/* These modes take no stack that would lead to the VM, and their reports say why they are empty. */
static void thread_start(struct thread *thread)
{
    if (thread->writer.thread != 1 || !session_is_from_start() || session->spool->forked_from ||
        session->spool->replaces ||
        !(session->settings.meters & (METER_BIT(METER_CALLS) | METER_BIT(METER_OBJECTS))))
        return;
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
        modules_find(thread, (uintptr_t)map->l_ld);
    for (struct python_vm *vm = python_vms; vm; vm = vm->next)
        python_vm_describe(vm, thread);
}

static void after_walk(struct capture *capture)
{
    for (struct python_vm *vm = python_vms; UNLIKELY(vm); vm = vm->next) {
        if (!python_stack_has_vm(
                (struct python_native_stack){ &capture->walk, vm->module->number }))
            continue;
        python_vm_describe(vm, capture->thread);
        capture->may_change |= vm->cache != NULL;
        if (vm->cache)
            python_weave(vm, capture);
    }
}

static bool copy_outside(struct stack_window *window, uintptr_t address, void *into, size_t size)
{
    (void)window;
    return memory_copy(address, into, size);
}

static void explain_wait(const struct thread *subject, struct wait *wait)
{
    (void)subject;
    for (const struct python_vm *vm = python_vms; vm; vm = vm->next) {
        struct stack_window memory = { .read_outside = copy_outside };
        if (modules_is_permanent(vm->module->start)) {
            memory.low = vm->module->start;
            memory.high = vm->module->end;
        }
        if (vm->cache)
            python_waits_explain(&vm->target, &memory, wait);
    }
}

static const struct feature python_feature = {
    .id = FEATURE_PYTHON,
    .notice_module = python_vms_notice,
    .start = start,
    .move = python_names_move,
    .thread_start = thread_start,
    .after_walk = after_walk,
    .explain_wait = explain_wait,
    .is_reserving = python_pymalloc_is_arena,
};
REGISTRY_ADD(chiri_features, python_feature);
