/* Decodes as much of the machine code that YJIT and ZJIT emit as finding a line needs. Both
 * decoders run on either processor. Async-signal-safe. */
#ifndef COMMON_RUBY_INSTRUCTION_H
#define COMMON_RUBY_INSTRUCTION_H

#include "common/base/compiler.h"

enum instruction_kind {
    INSTRUCTION_OTHER,
    INSTRUCTION_CONSTANT,   /* loads a register */
    INSTRUCTION_SAVE_PC,    /* stores to the pc of the current control frame */
    INSTRUCTION_TEST_TRUTH, /* tests a value for nil or false */
    INSTRUCTION_CALL,
    INSTRUCTION_BRANCH,       /* to `target`, on a condition */
    INSTRUCTION_JUMP,         /* to `target` */
    INSTRUCTION_JUMP_UNKNOWN, /* through a register or memory */
    INSTRUCTION_RETURN,
};

struct instruction {
    enum instruction_kind kind;
    size_t size;
    uintptr_t target;
    /* The bits of `mask` in the latest constant become those of `constant`. */
    uint64_t constant;
    uint64_t mask;
};

enum { INSTRUCTION_MAX_BYTES = 16 };

/* `bytes` has INSTRUCTION_MAX_BYTES of the code at `address`. False for what the JITs never emit.
 */
bool instruction_decode_x86_64(const uint8_t *bytes, uintptr_t address, struct instruction *result);
bool instruction_decode_aarch64(const uint8_t *bytes, uintptr_t address,
                                struct instruction *result);

#endif
