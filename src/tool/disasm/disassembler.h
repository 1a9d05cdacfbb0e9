/* Decodes x86-64 and AArch64 code, on either machine. */
#ifndef TOOL_DISASM_DISASSEMBLER_H
#define TOOL_DISASM_DISASSEMBLER_H

#include "common/base/architecture.h"
#include "common/base/cursor.h"
#include "tool/disasm/instruction.h"

struct disassembler;

/* NULL for an architecture that is not known, and for text that this build lacks a library for.
 * Without `wants_text`, decoding may leave it empty. */
struct disassembler *disassembler_create(enum architecture architecture, bool wants_text);
/* NULL is allowed. */
void disassembler_free(struct disassembler *disassembler);

/* Which library this build lacks for the architecture's text, and how to get it; or NULL. */
const char *disassembler_lack(enum architecture architecture);

/* Takes the next instruction from `code`, whose first byte is at `start`. Bytes that are none are
 * given as data. False at the end. */
bool disassembler_next(struct disassembler *disassembler, struct cursor *code, uint64_t start,
                       struct instruction *instruction);

#endif
