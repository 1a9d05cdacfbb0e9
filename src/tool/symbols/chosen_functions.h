/* libc picks its string functions for the processor, and exports only the code that picks. So in a
 * stripped libc the hottest functions have no names. chiri's own copy tells where the picks are. */
#ifndef TOOL_SYMBOLS_CHOSEN_FUNCTIONS_H
#define TOOL_SYMBOLS_CHOSEN_FUNCTIONS_H

#include "tool/symbols/symbol_table.h"

/* Does nothing unless `file`, whose symbols `table` has, is the libc of this process. */
void chosen_functions_add(const struct elf_file *file, struct symbol_table *table);

#endif
