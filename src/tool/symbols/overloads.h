/* Whether a file has several functions that differ only in their parameters. */
#ifndef TOOL_SYMBOLS_OVERLOADS_H
#define TOOL_SYMBOLS_OVERLOADS_H

#include "tool/symbols/symbol_table.h"

struct sorted_symbol {
    const char *key;
    const char *name;
};

/* All zeroes at first. It serves one table. */
struct overloads {
    VECTOR(struct sorted_symbol) symbols;
    bool is_sorted;
};

/* `symbol` is mangled, and need not be in the table. */
bool overloads_exist(struct overloads *overloads, const struct symbol_table *table,
                     const char *symbol);
void overloads_free(struct overloads *overloads);

#endif
