/* Names of generated code, each for a range of addresses and from a moment on. */
#ifndef TOOL_DECODE_JIT_SYMBOLS_H
#define TOOL_DECODE_JIT_SYMBOLS_H

#include "tool/util/arena.h"

/* The time of a name that was never seen to arrive. */
#define JIT_AT_THE_END (INT64_MAX - 1)

/* From `offset` up to the next row. */
struct jit_line {
    uint32_t offset;
    uint32_t line;
    const char *file;
};

struct jit_symbol {
    uint64_t start;
    uint64_t end;
    int64_t from_ns;
    int64_t until_ns; /* INT64_MAX unless the JIT took it back */
    const char *name;
    const char *file; /* may be NULL, as may the next three */
    const char *module;
    const uint8_t *bytes;   /* all of the code */
    struct jit_line *lines; /* by offset */
    uint32_t line_count;
    uint32_t order;           /* of being added; decides between those of one time */
    uint32_t vtune_id;        /* what inlined methods know it by, or 0 */
    bool may_be_late;         /* the code may have run before `from_ns` */
    struct jit_symbol *older; /* in a list of the caller's */
};

struct jit_symbol_row;

/* All zeroes is empty. */
struct jit_symbols {
    VECTOR(struct jit_symbol_row) rows;
    uint64_t levels;
    bool is_sorted;
    struct arena arena; /* for the symbols, and what they point to */
};

/* An interval of time; its end is not in it. */
struct jit_span {
    int64_t from_ns;
    int64_t until_ns;
};

static inline void jit_span_narrow(struct jit_span *span, int64_t from_ns, int64_t until_ns)
{
    span->from_ns = GREATER(span->from_ns, from_ns);
    span->until_ns = LESSER(span->until_ns, until_ns);
}

/* Adds a copy, with no end in time, and returns it. NULL for an empty range. */
struct jit_symbol *jit_symbols_add(struct jit_symbols *symbols, struct jit_symbol symbol);

/* Of the symbols that cover `address`, the nearest one before or after a time and an order; or
 * NULL. Either takes logarithmic time, however often the address was used again. */
const struct jit_symbol *jit_symbols_before(struct jit_symbols *symbols, uint64_t address,
                                            int64_t time_ns, uint32_t order);
const struct jit_symbol *jit_symbols_after(struct jit_symbols *symbols, uint64_t address,
                                           int64_t time_ns, uint32_t order);

void jit_symbols_free(struct jit_symbols *symbols);

/* Sorts the symbol's lines; of those at one offset, the last counts. */
void jit_symbol_sort_lines(struct jit_symbol *symbol);
/* NULL when no row covers `address`. */
const struct jit_line *jit_symbol_line(const struct jit_symbol *symbol, uint64_t address);

#endif
