/* Thread states, and the GIL that they share. */
#ifndef COMMON_PYTHON_THREADS_H
#define COMMON_PYTHON_THREADS_H

#include <pthread.h>

#include "common/python/target.h"

/* A thread has a state in each interpreter that it has entered. */
enum { PYTHON_MAX_STATES = 4, PYTHON_MAX_INTERPRETERS = 256 };

struct python_states {
    size_t count;
    uintptr_t items[PYTHON_MAX_STATES];
};

/* The main interpreter, if there is no other and it is not being shut down. Otherwise 0. This reads
 * only _PyRuntime. */
uintptr_t python_only_interpreter(const struct python_target *target, struct stack_window *memory);

/* Searches the lists, which other threads may be changing, for those of a thread's states that are
 * running Python code or have the GIL. */
struct python_states python_states_find(const struct python_target *target,
                                        struct stack_window *memory, uintptr_t thread_pointer);

/* Whether a state that was found earlier is still the thread's, in `interpreter`. */
bool python_state_is_current(const struct python_target *target, struct stack_window *memory,
                             uintptr_t interpreter, uintptr_t state, uintptr_t thread_pointer);

/* Whether `state` was made for the thread with this thread pointer. */
bool python_state_is_of(const struct python_target *target, struct stack_window *memory,
                        uintptr_t state, uintptr_t thread_pointer);

/* The innermost frame, or 0. */
uintptr_t python_state_frame(const struct python_target *target, struct stack_window *memory,
                             uintptr_t state);

static inline uintptr_t python_state_interpreter(const struct python_target *target,
                                                 struct stack_window *memory, uintptr_t state)
{
    return python_read_word(memory, state + target->layout.thread_interpreter);
}

/* A thread that waits on a futex within these bytes waits for the GIL. */
enum { PYTHON_GIL_BYTES = 32 + 2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t)) };

uintptr_t python_gil_of(const struct python_target *target, struct stack_window *memory,
                        uintptr_t interpreter);

/* The state that holds it, or 0. */
uintptr_t python_gil_holder(struct stack_window *memory, uintptr_t gil);

bool python_is_collecting(const struct python_target *target, struct stack_window *memory,
                          uintptr_t interpreter);

/* Whether it holds the GIL during a collection. */
bool python_state_is_collecting(const struct python_target *target, struct stack_window *memory,
                                uintptr_t state);

#endif
