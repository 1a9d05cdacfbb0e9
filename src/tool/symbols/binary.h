/* One executable or library behind symbolizer.h: for this folder, and for capturing its code. */
#ifndef TOOL_SYMBOLS_BINARY_H
#define TOOL_SYMBOLS_BINARY_H

#include "tool/model/profile.h"
#include "tool/symbols/binary_identity.h"
#include "tool/symbols/debug_info.h"
#include "tool/symbols/plt.h"
#include "tool/util/buffer.h"
#include "tool/util/word_map.h"

struct binary {
    struct binary_identity identity; /* its own copy; `root` is never NULL */
    struct arena arena;

    bool is_open;
    struct elf_file *file;            /* NULL when it is gone or has changed */
    char *trouble;                    /* and then why */
    struct elf_file *debug_file;      /* or NULL */
    struct debug_info *debug;         /* or NULL */
    struct elf_file *mini_debug_file; /* or NULL */
    bool is_go;
    bool linker_can_fold;
    bool has_symbol_table; /* more than the symbols that it exports */
    struct symbol_table symbols;
    struct plt plt;
    struct range_index unwind_ranges;
    bool has_unwind_ranges;

    /* The rest is for one profile, and the symbolizer's to clear. */
    struct profile *profile; /* NULL until that names the binary */
    bool has_warned;
    module_id module; /* 0 until a function needs it */
    struct arena profile_arena;
    struct function_rows *rows;
    struct word_map frame_lists; /* from an address to its struct frame_list */
};

/* A stretch of code that belongs to one function. */
struct piece {
    uint64_t start;
    uint64_t end;                /* the same as `start` when nothing tells */
    const struct symbol *symbol; /* or NULL */
    bool is_plt;
    const char *plt_callee; /* or NULL */
};

/* Reads the files, once, and warns each profile if they are not the ones that ran. */
void binary_open(struct binary *binary);
void binary_close(struct binary *binary);
module_id binary_module(struct binary *binary);

/* The binary must be open for this. */
struct piece binary_piece(struct binary *binary, uint64_t address);

#endif
