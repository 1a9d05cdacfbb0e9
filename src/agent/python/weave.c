/* How memory is read depends on who else may free it:
 *
 *     in a hook, with the GIL     directly: the frames are whole, as for a traceback
 *     interrupted                 page by page, since a frame may be half pushed; with the GIL, or
 *                                 on the main thread, nobody unmaps what it leads to meanwhile
 *     otherwise                   by copies: the main thread frees a daemon thread's frames at exit
 */
#include "agent/python/weave.h"

#include "agent/python/names.h"
#include "agent/runtime/memory.h"
#include "common/python/stack.h"
#include "common/python/threads.h"

enum { FIRST_ADDRESS = 4096, ADDRESS_BITS = 56 };

/* The state that a thread had last. The thread that watches it may write this too. */
static _Atomic uintptr_t *known_state_of(const struct thread *thread)
{
    return THREAD_STATE((struct thread *)thread, FEATURE_PYTHON, _Atomic uintptr_t);
}

static void weave_state(const struct python_vm *vm, struct capture *capture,
                        struct stack_window *memory, uintptr_t state)
{
    const struct python_target *target = &vm->target;
    struct python_reader reader = python_names_reader(vm, capture->thread, memory);
    struct python_native_stack native = { &capture->walk, vm->module->number };
    struct python_frames frames;
    python_frames_open(&frames, target, memory, state);
    python_stack_weave(&reader, &frames, native, &capture->weave);
    if (python_state_is_collecting(target, memory, state))
        python_stack_add_gc(native, &capture->weave);
}

static void weave_by_copies(const struct python_vm *vm, struct capture *capture,
                            struct stack_window *memory)
{
    const struct python_target *target = &vm->target;
    _Atomic uintptr_t *known = known_state_of(capture->subject);
    uintptr_t thread_pointer = capture->subject->thread_pointer;
    struct python_states states = { 1, { *known } };
    if (!python_state_is_current(target, memory, python_only_interpreter(target, memory),
                                 states.items[0], thread_pointer)) {
        states = python_states_find(target, memory, thread_pointer);
        *known = states.items[0];
    }
    for (size_t i = 0; i < states.count; i++)
        weave_state(vm, capture, memory, states.items[i]);
}

__attribute__((noinline)) static void weave_own_by_copies(const struct python_vm *vm,
                                                          struct capture *capture)
{
    struct copying_window copying;
    memory_open_copying_window(&copying, capture->window->low, capture->window->high);
    weave_by_copies(vm, capture, &copying.window);
}

static bool weave_own_cheaply(const struct python_vm *vm, struct capture *capture)
{
    const struct python_target *target = &vm->target;
    const struct thread *thread = capture->thread;
    struct stack_window globals = { .low = vm->module->start, .high = vm->module->end };
    struct stack_window direct = { .low = FIRST_ADDRESS, .high = UINT64_C(1) << ADDRESS_BITS };
    uintptr_t state = *known_state_of(thread);
    uintptr_t interpreter = python_only_interpreter(target, &globals);
    if (!state || !interpreter)
        return false;
    bool has_gil =
        python_gil_holder(&globals, python_gil_of(target, &globals, interpreter)) == state;
    if (!has_gil && thread->tid != session->pid)
        return false;
    struct stack_window *memory =
        has_gil && !capture->start->is_interrupted ? &direct : capture->window;
    if (!python_state_is_current(target, memory, interpreter, state, thread->thread_pointer))
        return false;
    weave_state(vm, capture, memory, state);
    return true;
}

void python_weave(const struct python_vm *vm, struct capture *capture)
{
    if (capture->subject != capture->thread)
        weave_by_copies(vm, capture, capture->window);
    else if (!weave_own_cheaply(vm, capture))
        weave_own_by_copies(vm, capture);
}
