/* What DWARF says about an address. Units, their functions and each function's inlined calls are
 * indexed when they are first needed. All that it hands out lives until it is closed. */
#ifndef TOOL_SYMBOLS_DEBUG_INFO_H
#define TOOL_SYMBOLS_DEBUG_INFO_H

#include <elfutils/libdw.h>

#include "tool/symbols/elf_file.h"

/* A function's code, or an inlined call within it. */
struct debug_scope {
    Dwarf_Die entry;
    struct debug_scope *caller; /* NULL unless it is inlined */
    const char *call_file;      /* or NULL */
    uint32_t call_line;
};

struct debug_place {
    struct debug_scope *scope; /* the innermost, or NULL */
    const char *file;          /* or NULL */
    uint32_t line;
};

enum debug_language {
    LANGUAGE_PLAIN,   /* the name says all, as in C and Go */
    LANGUAGE_SCOPED,  /* debug_names.h can qualify the name */
    LANGUAGE_CRYSTAL, /* only a symbol tells a method's type */
};

struct debug_function {
    const char *name;         /* or NULL */
    const char *linkage_name; /* or NULL */
    const char *file;         /* or NULL */
    uint32_t line;
    enum debug_language language;
    Dwarf_Die declaration;
};

struct debug_info;

/* NULL when `file` has no DWARF. The file must outlive it. `root` is as in debug_file.h. */
struct debug_info *debug_info_open(struct elf_file *file, const char *root);
void debug_info_close(struct debug_info *info);

struct debug_place debug_info_find(struct debug_info *info, uint64_t address);
/* Where the next row of the line table that covers `address` starts, or UINT64_MAX. */
uint64_t debug_info_next_row(struct debug_info *info, uint64_t address);
/* Follows a function's entry through its abstract origin to its declaration. */
struct debug_function debug_info_describe(struct debug_info *info, Dwarf_Die entry);

/* Moves `entry` to the one that its attribute `name` refers to. Follow references only with this:
 * it unpacks what they lead to. */
bool debug_info_follow(struct debug_info *info, Dwarf_Die *entry, unsigned name);
/* The address of code of a declaration's own, in the units looked at so far; or 0. */
uint64_t debug_info_out_of_line(struct debug_info *info, const Dwarf_Die *declaration);

/* Visits each inlined call of a function whose own name holds `word`, with the function that has
 * its code. This reads all units. */
typedef void inlined_visitor(void *context, Dwarf_Die call, Dwarf_Die caller);
void debug_info_each_inlined(struct debug_info *info, const char *word, inlined_visitor *visit,
                             void *context);

/* Whether some unit that was looked at has lost its .dwo file, and with it its inlined calls. */
bool debug_info_lacks_split_unit(const struct debug_info *info);

#endif
