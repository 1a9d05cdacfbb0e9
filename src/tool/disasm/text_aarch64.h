/* The text of AArch64 instructions, from Capstone if chiri is built with it. */
#ifndef TOOL_DISASM_TEXT_AARCH64_H
#define TOOL_DISASM_TEXT_AARCH64_H

#include "tool/disasm/instruction.h"

struct aarch64_text;

/* NULL without a Capstone that knows AArch64. */
struct aarch64_text *aarch64_text_create(void);
/* NULL is allowed. */
void aarch64_text_free(struct aarch64_text *text);

/* Sets the text and the delay. False for a word that Capstone does not know. */
bool aarch64_text_describe(struct aarch64_text *text, uint32_t word,
                           struct instruction *instruction);

#endif
