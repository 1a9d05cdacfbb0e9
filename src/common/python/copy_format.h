/* A thread's raw frames as they are copied at a sample, to be named later: a struct python_copy,
 * its struct python_copied_code, and its struct python_copied_step. The BPF program includes this
 * too. Its plan is the struct python_target, and python_copy_make() shows each step. */
#ifndef COMMON_PYTHON_COPY_FORMAT_H
#define COMMON_PYTHON_COPY_FORMAT_H

#include "common/python/layout.h"

struct python_copy {
    uint64_t state;
    uint32_t step_count; /* that there were */
    uint16_t code_count;
    uint8_t holds_gil;
    uint8_t is_collecting; /* the interpreter is, in this thread or another */
};

/* Code may be freed before the sample is named, as a module's is once it has been imported. So the
 * innermost code objects come along, with the first bytes of the objects that name them. A part
 * that could not be read is all zeroes. */
struct python_copied_code {
    uint64_t address;
    uint8_t head[PYTHON_CODE_HEAD_BYTES];
    uint8_t name[144];
    uint8_t path[256];
    uint8_t lines[160];
};

/* A struct python_frame; or PYTHON_COPY_ANCHOR and an anchor; or, last of all, PYTHON_COPY_CUT. */
struct python_copied_step {
    uint64_t code;
    uint64_t instruction;
};

enum {
    PYTHON_COPY_ANCHOR = 1,
    PYTHON_COPY_CUT = 2,
    PYTHON_COPY_MAX_CODES = 56,
    PYTHON_COPY_END_STEPS = 1000,
    PYTHON_COPY_MAX_STEPS = 2 * PYTHON_COPY_END_STEPS,
    PYTHON_COPY_MAX_BYTES = sizeof(struct python_copy) +
                            PYTHON_COPY_MAX_CODES * sizeof(struct python_copied_code) +
                            PYTHON_COPY_MAX_STEPS * sizeof(struct python_copied_step),
};

/* Where the step with this index is. The second half is a ring, so both ends of a deep stack are
 * kept. */
static inline uint64_t python_copy_slot(uint64_t index)
{
    return index < PYTHON_COPY_END_STEPS ? index
                                         : PYTHON_COPY_END_STEPS + index % PYTHON_COPY_END_STEPS;
}

#endif
