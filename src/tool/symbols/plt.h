/* The stubs and pointers through which a file calls others. All zeroes has none. */
#ifndef TOOL_SYMBOLS_PLT_H
#define TOOL_SYMBOLS_PLT_H

#include "tool/symbols/symbol_table.h"
#include "tool/util/word_map.h"

struct plt {
    const struct elf_file *file;
    const struct symbol_table *symbols;
    struct range_index sections; /* the value is the size of a stub */
    struct word_map slots;       /* from the address of a pointer to its symbol's name */
    bool has_slots;
};

struct plt_stub {
    uint64_t start;
    uint64_t end;
    const char *callee; /* NULL for the code that leads to the dynamic linker */
};

/* The file and the symbols must outlive it. */
void plt_open(struct plt *plt, const struct elf_file *file, const struct symbol_table *symbols);
void plt_close(struct plt *plt);

/* False when `address` is in no PLT. */
bool plt_find_stub(struct plt *plt, uint64_t address, struct plt_stub *stub);
/* The symbol whose address the dynamic linker stores at `address`, or NULL. */
const char *plt_slot_name(struct plt *plt, uint64_t address);

#endif
