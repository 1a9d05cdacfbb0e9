/* The dynamic symbols and relocations of a loaded ELF file, as the loader has them in memory. No
 * function here calls the loader, so they may run while it loads. */
#ifndef AGENT_RUNTIME_DYNAMIC_H
#define AGENT_RUNTIME_DYNAMIC_H

#include <link.h>

#include "common/base/compiler.h"

struct relocations {
    const Elf64_Rela *items;
    size_t count;
};

struct pages {
    uintptr_t start;
    uintptr_t end;
    int protection;
};

struct dynamic {
    uintptr_t bias;
    uintptr_t start;
    uintptr_t end;
    const Elf64_Phdr *segments;
    size_t segment_count;
    Elf64_Sym *symbols;
    const char *names;
    const uint32_t *gnu_hash;   /* may be NULL */
    struct relocations data;    /* without the leading ones that name no symbol */
    struct relocations linkage; /* of the PLT */
    struct pages unprotected;   /* by dynamic_write() */
};

/* False for a file without dynamic symbols. */
bool dynamic_open(struct dynamic *file, uintptr_t bias, const Elf64_Phdr *segments, size_t count);
/* The same for a file whose first page is mapped at `start`. */
bool dynamic_open_mapped(struct dynamic *file, uintptr_t start, uintptr_t bias);

/* A function that the file defines by that name. It has one for each version: pass the last result
 * as `after` for the next, and NULL for the first. */
Elf64_Sym *dynamic_find_function(const struct dynamic *file, const char *name,
                                 const Elf64_Sym *after);

/* The address of the function or variable that the file defines by that name, or 0. */
uintptr_t dynamic_find_address(const struct dynamic *file, const char *name);

/* Writes a word of the file, even where that is read-only. False if the system refuses. After the
 * last, dynamic_end_writing() must restore the protection. */
bool dynamic_write(struct dynamic *file, uint64_t *place, uint64_t value);
void dynamic_end_writing(struct dynamic *file);

#endif
