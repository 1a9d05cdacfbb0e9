#include "common/python/waits.h"

#include "common/python/threads.h"

void python_waits_explain(const struct python_target *target, struct stack_window *memory,
                          struct wait *wait)
{
    const struct python_layout *layout = &target->layout;
    uintptr_t interpreter =
        wait->futex ? python_read_word(memory, target->runtime + layout->runtime_interpreters) : 0;
    for (size_t i = 0; interpreter && i < PYTHON_MAX_INTERPRETERS; i++) {
        uintptr_t gil = python_gil_of(target, memory, interpreter);
        if (wait->futex - gil < PYTHON_GIL_BYTES) {
            uintptr_t holder = python_gil_holder(memory, gil);
            wait->kind =
                holder && python_state_is_collecting(target, memory, holder) ? WAIT_GC : WAIT_GIL;
            wait->holder_tid = 0;
            wait->holder_handle = holder ? python_read_word(memory, holder + layout->thread_id) : 0;
            return;
        }
        interpreter = python_read_word(memory, interpreter + layout->interpreter_next);
    }
}
