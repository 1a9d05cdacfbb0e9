/* Gives a thread's Python frames to the weave. From the thread's native walk:
 *
 *     python_stack_has_vm()      says whether it is in the interpreter at all
 *     python_states_find()       finds its thread states
 *     python_frames_open()       gives each one's raw frames
 *     python_stack_weave()       names them, and adds them in runs
 *     weave_splice()             makes one stack */
#ifndef COMMON_PYTHON_STACK_H
#define COMMON_PYTHON_STACK_H

#include "common/python/codes.h"
#include "common/weave/weave.h"

struct python_native_stack {
    const struct walk *walk;
    uint32_t vm_module; /* the number that the walk's words have for the interpreter's */
};

bool python_stack_has_vm(struct python_native_stack native);

/* Each run goes after the interpreter's native frame, so that the time of that is theirs. Takes
 * some 12 KiB of stack. Of more frames than the weave has room for, both ends are kept. */
void python_stack_weave(const struct python_reader *reader, struct python_frames *frames,
                        struct python_native_stack native, struct weave *weave);

/* Says that the thread is running the collector. */
void python_stack_add_gc(struct python_native_stack native, struct weave *weave);

#endif
