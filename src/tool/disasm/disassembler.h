/* Decodes x86-64 and AArch64 code, on either machine. */
#ifndef TOOL_DISASM_DISASSEMBLER_H
#define TOOL_DISASM_DISASSEMBLER_H

#include "common/base/architecture.h"
#include "common/base/cursor.h"

enum instruction_flow {
    FLOW_ONWARD,
    FLOW_BRANCH, /* conditional */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_STOP, /* a return, a trap, or bytes that are no instruction */
};

/* Why an instruction may keep the processor waiting. */
enum instruction_delay {
    DELAY_NONE,
    DELAY_LOAD,
    DELAY_MULTIPLICATION,
    DELAY_DIVISION,
    DELAY_ROOT,
    DELAY_ATOMIC, /* or barrier */
    DELAY_SYSTEM_CALL,
    DELAY_MICROCODE,
};

struct instruction {
    uint64_t address;
    uint64_t target; /* what it calls, jumps to or reads, when the code itself says; or 0 */
    uint8_t size;
    uint8_t flow;
    uint8_t delay;
    char text[160];
};

struct disassembler;

/* NULL for an architecture that is not known. Without `wants_text`, decoding may leave it empty. */
struct disassembler *disassembler_create(enum architecture architecture, bool wants_text);
/* NULL is allowed. */
void disassembler_free(struct disassembler *disassembler);

/* Takes the next instruction from `code`, whose first byte is at `start`. Bytes that are none are
 * given as data. False at the end. */
bool disassembler_next(struct disassembler *disassembler, struct cursor *code, uint64_t start,
                       struct instruction *instruction);

#endif
