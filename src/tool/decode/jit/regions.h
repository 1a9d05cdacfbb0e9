/* Divides generated code that nobody has named into regions that are as near to functions as its
 * bytes tell: a region ends at a return or a jump that no branch inside it leads past. */
#ifndef TOOL_DECODE_JIT_REGIONS_H
#define TOOL_DECODE_JIT_REGIONS_H

#include "tool/decode/jit/history.h"
#include "tool/disasm/disassembler.h"
#include "tool/util/word_map.h"

struct jit_region {
    uint64_t start;
    uint64_t end;
    struct jit_span span; /* in which its bytes stay the same */
    uint64_t value;       /* the caller's; 0 at first */
};

struct jit_region_link;

/* The caller sets the first three fields, and zeroes the rest. */
struct jit_regions {
    const struct jit_history *history;
    enum architecture architecture;
    /* Ends a region at every return and jump: for a JIT whose functions lie in pieces. */
    bool ignores_branches;

    struct disassembler *disassembler;
    struct word_map links_by_block;
    struct arena arena;
};

/* The region that holds `address` at a time; NULL when its bytes are not known. `address` is the
 * first or the last byte of an instruction. The result lasts as long as `regions`. */
struct jit_region *jit_regions_find(struct jit_regions *regions, uint64_t address, int64_t time_ns);

void jit_regions_free(struct jit_regions *regions);

#endif
