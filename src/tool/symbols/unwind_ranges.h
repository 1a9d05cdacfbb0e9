/* The extents of functions, which .eh_frame keeps even in a stripped file. */
#ifndef TOOL_SYMBOLS_UNWIND_RANGES_H
#define TOOL_SYMBOLS_UNWIND_RANGES_H

#include "tool/symbols/elf_file.h"
#include "tool/symbols/range_index.h"

/* Adds a range for each unwind entry, and sorts the index. */
void unwind_ranges_read(const struct elf_file *file, struct range_index *ranges);

#endif
