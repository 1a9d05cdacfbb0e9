/* The names that some files keep even when they are stripped. */
#ifndef TOOL_SYMBOLS_LEFTOVERS_H
#define TOOL_SYMBOLS_LEFTOVERS_H

#include "tool/symbols/symbol_table.h"

/* The symbols that Fedora and its kin pack into .gnu_debugdata, or NULL. The caller closes it. */
struct elf_file *leftovers_open_mini_debug_file(const struct elf_file *file);

/* The table from which Go 1.18 and later print their own stack traces. */
void leftovers_add_go_functions(const struct elf_file *file, struct symbol_table *table);

#endif
