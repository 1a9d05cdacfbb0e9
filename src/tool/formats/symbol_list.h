/* Symbols that come as text and not in an ELF file: the running kernel's, and a JIT's perf map. */
#ifndef TOOL_FORMATS_SYMBOL_LIST_H
#define TOOL_FORMATS_SYMBOL_LIST_H

#include "tool/model/profile.h"
#include "tool/symbols/elf_file.h"
#include "tool/symbols/range_index.h"

struct listed_symbol {
    const char *name;
    const char *module;
    frame_id frame; /* 0 until it is needed */
};

/* All zeroes is an empty list. */
struct symbol_list {
    VECTOR(struct listed_symbol) symbols;
    struct range_index ranges;
    struct arena names;
    bool is_kernel;
};

/* The kernel under which samples were taken. */
struct kernel_identity {
    struct build_id build_id; /* may be empty */
    const char *landmark;     /* a symbol, such as _text; NULL: the running kernel is meant */
    uint64_t landmark_address;
};

/* These leave the list empty when the source cannot be read, or is about something else. */
void symbol_list_read_kernel(struct symbol_list *list, const struct kernel_identity *kernel);
void symbol_list_read_perf_map(struct symbol_list *list, uint32_t pid);

/* 0 when no symbol covers `address`. */
frame_id symbol_list_frame(struct symbol_list *list, struct profile *profile, uint64_t address);
void symbol_list_free(struct symbol_list *list);

/* The id of this boot, within which the kernel's addresses keep their meaning. The caller frees it.
 */
char *symbol_list_boot_id(void);

#define KERNEL_SYMBOLS_HIDDEN                                                                     \
    "kernel frames have no names, because /proc/kallsyms hides their addresses; run as root, or " \
    "have root run: sysctl kernel.kptr_restrict=0"

#endif
