/* What disassembler.c needs from each architecture. */
#ifndef TOOL_DISASM_DECODERS_H
#define TOOL_DISASM_DECODERS_H

#include "tool/disasm/instruction.h"

struct decoder {
    size_t alignment;
    const char *lack; /* the cause and the fix, if `create` fails when text is wanted */
    /* The state, or NULL on failure. */
    void *(*create)(bool wants_text);
    void (*destroy)(void *state);
    /* `instruction` comes zeroed but for its address. False when the bytes are no instruction. */
    bool (*decode)(void *state, const uint8_t *bytes, size_t size, struct instruction *instruction);
};

extern const struct decoder x86_64_decoder;
extern const struct decoder aarch64_decoder;

/* A `decode` that needs no library and no state, and gives no text. */
bool outline_x86_64(void *state, const uint8_t *bytes, size_t size,
                    struct instruction *instruction);

#endif
