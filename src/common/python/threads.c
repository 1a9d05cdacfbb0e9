#include "common/python/threads.h"

enum { MAX_THREADS = 8192 };

uintptr_t python_only_interpreter(const struct python_target *target, struct stack_window *memory)
{
    uintptr_t list = target->runtime + target->layout.runtime_interpreters;
    uintptr_t newest = python_read_word(memory, list);
    return newest == python_read_word(memory, list + sizeof newest) &&
                   !python_read_word(memory, target->runtime + target->layout.runtime_finalizing)
               ? newest
               : 0;
}

bool python_state_is_of(const struct python_target *target, struct stack_window *memory,
                        uintptr_t state, uintptr_t thread_pointer)
{
    uintptr_t id = python_read_word(memory, state + target->layout.thread_id);
    return id && thread_pointer - id < PYTHON_THREAD_ID_DISTANCE;
}

uintptr_t python_state_frame(const struct python_target *target, struct stack_window *memory,
                             uintptr_t state)
{
    const struct python_layout *layout = &target->layout;
    if (layout->thread_frame)
        return python_read_word(memory, state + layout->thread_frame);
    uintptr_t cframe = python_read_word(memory, state + layout->thread_cframe);
    return python_read_word(memory, cframe + layout->cframe_frame);
}

/* A state that was freed keeps its id, but has no frames. */
bool python_state_is_current(const struct python_target *target, struct stack_window *memory,
                             uintptr_t interpreter, uintptr_t state, uintptr_t thread_pointer)
{
    return interpreter && state && python_state_interpreter(target, memory, state) == interpreter &&
           python_state_is_of(target, memory, state, thread_pointer) &&
           (python_state_frame(target, memory, state) ||
            python_read_word(memory, interpreter + target->layout.interpreter_threads) == state);
}

struct python_states python_states_find(const struct python_target *target,
                                        struct stack_window *memory, uintptr_t thread_pointer)
{
    const struct python_layout *layout = &target->layout;
    struct python_states found = { 0 };
    /* A running thread mostly has the GIL, which spares the search. */
    uintptr_t only = python_only_interpreter(target, memory);
    uintptr_t holder = only ? python_gil_holder(memory, python_gil_of(target, memory, only)) : 0;
    if (holder && python_state_is_of(target, memory, holder, thread_pointer))
        return (struct python_states){ 1, { holder } };
    size_t threads = 0;
    uintptr_t interpreter =
        python_read_word(memory, target->runtime + layout->runtime_interpreters);
    for (size_t i = 0;
         interpreter && i < PYTHON_MAX_INTERPRETERS && found.count < PYTHON_MAX_STATES; i++) {
        uintptr_t state = python_read_word(memory, interpreter + layout->interpreter_threads);
        for (; state && threads < MAX_THREADS; threads++) {
            if (python_state_is_of(target, memory, state, thread_pointer) &&
                python_state_frame(target, memory, state)) {
                found.items[found.count++] = state;
                break;
            }
            state = python_read_word(memory, state + layout->thread_next);
        }
        interpreter = python_read_word(memory, interpreter + layout->interpreter_next);
    }
    return found;
}

uintptr_t python_gil_of(const struct python_target *target, struct stack_window *memory,
                        uintptr_t interpreter)
{
    const struct python_layout *layout = &target->layout;
    return layout->runtime_gil ? target->runtime + layout->runtime_gil
                               : python_read_word(memory, interpreter + layout->interpreter_gil);
}

uintptr_t python_gil_holder(struct stack_window *memory, uintptr_t gil)
{
    return gil && python_read_int(memory, gil + PYTHON_GIL_LOCKED) == 1
               ? python_read_word(memory, gil + PYTHON_GIL_HOLDER)
               : 0;
}

bool python_is_collecting(const struct python_target *target, struct stack_window *memory,
                          uintptr_t interpreter)
{
    return python_read_int(memory, interpreter + target->layout.interpreter_collecting) == 1;
}

bool python_state_is_collecting(const struct python_target *target, struct stack_window *memory,
                                uintptr_t state)
{
    uintptr_t interpreter = python_state_interpreter(target, memory, state);
    return python_is_collecting(target, memory, interpreter) &&
           python_gil_holder(memory, python_gil_of(target, memory, interpreter)) == state;
}
