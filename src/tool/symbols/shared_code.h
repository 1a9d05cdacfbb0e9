/* Identical code folding: a linker or compiler keeps one copy of the code of several functions, and
 * the address no longer tells which of them was called. */
#ifndef TOOL_SYMBOLS_SHARED_CODE_H
#define TOOL_SYMBOLS_SHARED_CODE_H

#include "tool/symbols/symbol_table.h"
#include "tool/util/buffer.h"

/* Whether the file was made by a linker that can fold functions. Compilers fold only those whose
 * addresses nobody can compare. */
bool shared_code_linker_can_fold(const struct elf_file *file);

enum code_sharing {
    CODE_OF_ONE_FUNCTION, /* under any number of aliases */
    CODE_OF_ONE_TEMPLATE, /* of several instances, which have the same source lines */
    CODE_OF_SEVERAL_FUNCTIONS,
};

/* `first` is the table's first symbol at an address. If the code there is shared, appends a name
 * for it: "parse or scan (shared code)". */
enum code_sharing shared_code_name(const struct symbol_table *table, const struct symbol *first,
                                   bool linker_can_fold, struct buffer *name);

#endif
