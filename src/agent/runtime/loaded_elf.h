/* What the headers of a loaded ELF file say about it. Async-signal-safe. */
#ifndef AGENT_RUNTIME_LOADED_ELF_H
#define AGENT_RUNTIME_LOADED_ELF_H

#include <link.h>

#include "agent/runtime/names.h"

struct loaded_elf {
    struct unwind_module unwind;
    struct module_record record;
    struct name *path;           /* NULL if there was no memory for it */
    size_t image_size;           /* of the vDSO, which is in no file; else 0 */
    const void *loaded_build_id; /* NULL unless it lies in the first page */
};

/* Leaves the module's numbers 0. Needs PATH_MAX bytes of stack and a little more. */
bool loaded_elf_read(const struct dl_find_object *found, struct loaded_elf *elf);
/* The same for a library that may be unmapped meanwhile. `map` is a copy of the loader's. */
bool loaded_elf_read_by_copies(const struct dl_find_object *found, const struct link_map *map,
                               struct loaded_elf *elf);

/* For a module of the same name that is loaded at the same place now. */
bool loaded_elf_is_unchanged(const struct loaded_elf *elf, bool may_be_unmapped);

/* Gives `copy` unwind tables that outlast the library. False if that has gone, or if all such
 * copies together would be too large. */
bool loaded_elf_copy_tables(const struct loaded_elf *elf, struct unwind_module *copy);

/* Makes `found` span the whole module. Of a program with holes between its segments, as AArch64's
 * have, the loader gives one segment. */
void loaded_elf_widen(struct dl_find_object *found);

bool loaded_elf_program_has_note(const char *owner);

#endif
