#include "tool/symbols/chosen_functions.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <string.h>

/* These would win over memcmp, strchr and strrchr by being shorter. */
static bool is_old_alias(const char *name)
{
    return strcmp(name, "bcmp") == 0 || strcmp(name, "index") == 0 || strcmp(name, "rindex") == 0;
}

static bool is_same_build(const struct elf_file *file, const struct link_map *library)
{
    struct elf_file *own = elf_file_open(library->l_name);
    bool is_same = own && own->build_id.size > 0 && build_id_equal(own->build_id, file->build_id);
    elf_file_close(own);
    return is_same;
}

static void add_choices(void *handle, uintptr_t bias, struct symbol_table *table)
{
    for (size_t i = 0, count = table->symbols.count; i < count; i++) {
        struct symbol symbol = table->symbols.items[i];
        if (!symbol.is_chooser || symbol.is_obsolete || is_old_alias(symbol.name))
            continue;
        /* Some pick a function of the vDSO. */
        symbol.address = (uintptr_t)dlsym(handle, symbol.name) - bias;
        symbol.size = 0;
        symbol.is_chooser = false;
        if (symbol.address < symbol.section_end)
            VECTOR_PUSH(&table->symbols, symbol);
    }
}

void chosen_functions_add(const struct elf_file *file, struct symbol_table *table)
{
    bool has_choosers = false;
    VECTOR_EACH(&table->symbols, symbol) {
        has_choosers |= symbol->is_chooser;
    }
    void *handle = has_choosers ? dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!handle)
        return;
    struct link_map *library;
    if (dlinfo(handle, RTLD_DI_LINKMAP, &library) == 0 && is_same_build(file, library))
        add_choices(handle, library->l_addr, table);
    dlclose(handle);
}
