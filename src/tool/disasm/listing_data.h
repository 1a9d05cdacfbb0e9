/* What a listing holds. listing.h makes one. */
#ifndef TOOL_DISASM_LISTING_DATA_H
#define TOOL_DISASM_LISTING_DATA_H

#include "tool/disasm/instruction.h"
#include "tool/disasm/sources.h"

/* Recursion counts once in a total. */
struct listing_cost {
    int64_t self;
    int64_t total;
};

/* Its self cost leaves out inlined functions, as a report's does. */
struct listing_line {
    uint32_t number;
    const char *text; /* NULL when the source is missing */
    struct listing_cost cost;
};

/* The function's lines in one file, in order. Without the source, only those that have a cost. */
struct listing_file {
    string_id path;
    const struct source_text *source;
    VECTOR(struct listing_line) lines;
};

enum { LISTING_NO_JUMP = -1 };

/* Its self cost is that of the samples taken at it, whichever inlined function it is part of. */
struct listing_instruction {
    uint64_t address;
    const char *text;
    const char *target_name; /* of what it calls, jumps to or reads; or NULL */
    int32_t jump;            /* the index of the instruction that it jumps to */
    uint8_t size;
    uint8_t flow; /* enum instruction_flow */
    /* Unless it is DELAY_NONE, `blamed` of the cost of later instructions most likely belongs to
     * this one: the processor is interrupted only once a slow instruction has finished. */
    uint8_t delay;
    int64_t blamed;
    const struct listing_instruction *waits_for; /* one of those, if its own cost is notable */
    /* The function whose code this is, on the first instruction of each stretch; else 0. It differs
     * from the listing's where that one was inlined. */
    function_id starts_code_of;
    /* The function's own frame, then those inlined there, as in struct code_line; or 0. */
    stack_id origin;
    string_id file; /* the innermost source line; 0: unknown */
    uint32_t line;
    struct listing_cost cost;
};

struct listing {
    function_id function;
    uint32_t metric;
    struct listing_cost cost;
    VECTOR(struct listing_file) files; /* the function's own file first */
    struct listing_cost without_line;
    VECTOR(struct listing_instruction) instructions;
    /* What was interpreted, or lies in code that the profile did not keep. */
    struct listing_cost without_instruction;
    /* Different code of this function has stood at one address, and the last has the costs. */
    bool has_replaced_code;
    struct arena arena;
};

#endif
