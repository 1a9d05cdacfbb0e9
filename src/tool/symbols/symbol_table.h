/* The symbols of an ELF file and of its debug file. All zeroes is an empty table. */
#ifndef TOOL_SYMBOLS_SYMBOL_TABLE_H
#define TOOL_SYMBOLS_SYMBOL_TABLE_H

#include "tool/symbols/elf_file.h"
#include "tool/symbols/range_index.h"
#include "tool/util/arena.h"
#include "tool/util/hash_index.h"

struct symbol {
    const char *name; /* as it is in the file, less any version */
    const char *unit; /* the source file of a local symbol, without its folder; or NULL */
    uint64_t address;
    uint64_t size;
    uint64_t section_end;
    bool is_code;
    bool is_local;
    bool is_weak;
    bool is_chooser;  /* an indirect function: it picks the code that bears its name */
    bool is_obsolete; /* a version that is kept for old programs only */
};

struct distinct_name {
    const struct symbol *best;
    bool is_ambiguous;
};

struct symbol_table {
    VECTOR(struct symbol) symbols; /* by address; of aliases, the best name first */
    struct range_index ranges;
    VECTOR(struct distinct_name) distinct_names;
    struct hash_index by_name; /* of those */
    struct arena names;
};

/* The files must outlive the table. */
void symbol_table_add_file(struct symbol_table *table, const struct elf_file *file);
/* Call it between adding and finding. */
void symbol_table_sort(struct symbol_table *table);
void symbol_table_free(struct symbol_table *table);

/* The best name of what covers `address`, or NULL. A symbol without a size covers nothing. */
const struct symbol *symbol_table_covering(const struct symbol_table *table, uint64_t address);
/* The best name of the last address at or before `address` that has one, or NULL. */
const struct symbol *symbol_table_preceding(const struct symbol_table *table, uint64_t address);
/* Where the next symbol after `symbol` starts, or its section ends. */
uint64_t symbol_table_limit(const struct symbol_table *table, const struct symbol *symbol);

/* A global symbol if there is one, else a local one, else NULL. `is_ambiguous`, which may be NULL,
 * tells whether the name stands at several addresses. */
const struct symbol *symbol_table_named(struct symbol_table *table, const char *name,
                                        bool *is_ambiguous);

#endif
