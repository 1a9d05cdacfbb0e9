/* Stores the sampled generated code in the profile, for annotate. */
#ifndef TOOL_DECODE_JIT_CODE_H
#define TOOL_DECODE_JIT_CODE_H

#include "tool/decode/jit/frames.h"

/* What all the processes of a profile have stored. All zeroes is nothing. */
struct jit_code_store {
    struct word_map pieces; /* by a hash of each */
    size_t bytes;
};

/* After the image's samples. It also gives compiled Ruby methods their code. */
void jit_code_store(struct jit_code_store *store, struct jit_process *process);

#endif
