#include "tool/process/interpreter.h"

#include "common/unwind/cfi.h"

uint64_t interpreter_find_symbol(const struct elf_file *elf, const char *name, uint64_t *size)
{
    struct elf_section symbols;
    struct elf_section strings;
    if (!elf_file_section_of_type(elf, SHT_DYNSYM, &symbols) ||
        !elf_file_section_at(elf, symbols.header.sh_link, &strings))
        return 0;
    struct cursor table = elf_file_section_bytes(elf, &symbols);
    const struct cursor names = elf_file_section_bytes(elf, &strings);
    size_t name_bytes = strlen(name) + 1;
    for (Elf64_Sym symbol; cursor_read(&table, &symbol, sizeof symbol);) {
        struct cursor text = names;
        if (symbol.st_shndx == SHN_UNDEF || !cursor_seek(&text, symbol.st_name) ||
            cursor_left(&text) < name_bytes || memcmp(text.next, name, name_bytes) != 0)
            continue;
        if (size)
            *size = symbol.st_size;
        return symbol.st_value;
    }
    return 0;
}

static const struct unwind_module *module_at(const struct interpreter_access *access,
                                             uintptr_t address)
{
    const struct mapping *mapping = address_space_find(access->space, address);
    return mapping && mapping->file ? unwind_tables_of_mapping(access->tables, mapping) : NULL;
}

frame_word interpreter_word_at(const struct interpreter_access *access, uintptr_t address)
{
    const struct unwind_module *module = module_at(access, address);
    if (!module)
        return frame_make(FRAME_GENERATED, address);
    if (access->writer)
        access->describe_file(access->context,
                              mapped_files_at(access->tables->files, module->number));
    return frame_native(module->number, address - module->bias);
}

bool interpreter_function_at(const struct interpreter_access *access, uintptr_t address,
                             uintptr_t *start, size_t *size)
{
    const struct unwind_module *module = module_at(access, address);
    struct cfi_entry entry;
    if (!module || !cfi_find_entry(module, address - module->bias, &entry))
        return false;
    *start = entry.start + module->bias;
    *size = entry.end - entry.start;
    return true;
}
