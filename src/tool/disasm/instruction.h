/* One decoded instruction, of any architecture. */
#ifndef TOOL_DISASM_INSTRUCTION_H
#define TOOL_DISASM_INSTRUCTION_H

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

#endif
