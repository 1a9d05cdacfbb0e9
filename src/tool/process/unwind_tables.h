/* Mapped files as the unwinder wants them: where their unwind tables are, and where they lie. */
#ifndef TOOL_PROCESS_UNWIND_TABLES_H
#define TOOL_PROCESS_UNWIND_TABLES_H

#include "common/unwind/unwind.h"
#include "tool/process/address_space.h"

/* Start with only `files` set. */
struct unwind_tables {
    struct mapped_files *files;
    struct word_map of_file;    /* by its number, to a struct unwind_module */
    struct word_map of_mapping; /* by a hash of it, to the same */
    struct arena arena;
};

/* The tables alone. There are none when the file is missing, or is for another processor. */
const struct unwind_module *unwind_tables_of_file(struct unwind_tables *tables, uint32_t number);
const struct unwind_module *unwind_tables_of_mapping(struct unwind_tables *tables,
                                                     const struct mapping *mapping);
void unwind_tables_free(struct unwind_tables *tables);

#endif
