/* Reads a perf map, whose lines are "START SIZE NAME" with the numbers in hexadecimal. */
#ifndef TOOL_DECODE_JIT_PERF_MAP_H
#define TOOL_DECODE_JIT_PERF_MAP_H

#include "common/spool/jit.h"
#include "tool/decode/jit/symbols.h"

typedef VECTOR(struct jit_map_size_record) perf_map_growth;

/* The entries of a file that were left out. */
struct jit_flaws {
    size_t count;
    size_t first; /* a line's number, or a record's offset */
};

static inline void jit_flaws_add(struct jit_flaws *flaws, size_t place)
{
    flaws->first = flaws->count++ ? flaws->first : place;
}

/* Each name begins when `growth` first shows its line. Changes `growth`. */
struct jit_flaws perf_map_read(const char *bytes, size_t size, perf_map_growth *growth,
                               struct jit_symbols *symbols);

#endif
