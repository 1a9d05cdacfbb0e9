#include "tool/process/unwind_tables.h"

#include "common/unwind/cfi.h"

static int by_function(const void *left, const void *right)
{
    return COMPARE(((const struct unwind_index_row *)left)->function,
                   ((const struct unwind_index_row *)right)->function);
}

/* For a file without .eh_frame_hdr, such as a static executable. */
static void build_index(const struct elf_file *elf, struct arena *arena,
                        struct unwind_module *module)
{
    struct elf_section section;
    if (!elf_file_section_named(elf, ".eh_frame", &section))
        return;
    struct cursor tables = elf_file_section_bytes(elf, &section);
    module->tables = tables.start;
    module->tables_size = cursor_left(&tables);
    module->tables_address = module->header_address = section.header.sh_addr;
    VECTOR(struct unwind_index_row) rows = { 0 };
    for (size_t offset = 0, next = 1; next && offset < module->tables_size; offset = next) {
        struct cfi_entry entry;
        if (cfi_read_entry(module, offset, &entry, &next))
            VECTOR_PUSH(&rows,
                        (struct unwind_index_row){ (int32_t)(entry.start - module->header_address),
                                                   (int32_t)offset });
    }
    VECTOR_SORT(&rows, by_function);
    module->index =
        arena_copy(arena, rows.count ? (void *)rows.items : "", rows.count * sizeof *rows.items);
    module->index_count = rows.count;
    VECTOR_FREE(&rows);
}

/* The header and the entries lie together in one segment, in either order. */
static void find_tables(const struct elf_file *elf, struct arena *arena,
                        struct unwind_module *module)
{
    GElf_Phdr header;
    GElf_Phdr segment;
    if (!elf_file_segment_of_type(elf, PT_GNU_EH_FRAME, &header)) {
        build_index(elf, arena, module);
        return;
    }
    for (int i = 0; gelf_getphdr(elf->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || header.p_vaddr - segment.p_vaddr >= segment.p_filesz)
            continue;
        struct cursor tables = elf_file_bytes_at(elf, segment.p_vaddr);
        module->tables = tables.start;
        module->tables_size = cursor_left(&tables);
        module->tables_address = segment.p_vaddr;
        module->header_address = header.p_vaddr;
    }
}

const struct unwind_module *unwind_tables_of_file(struct unwind_tables *tables, uint32_t number)
{
    uint64_t *known = word_map_at(&tables->of_file, number);
    if (!*known) {
        struct unwind_module *module = arena_allocate(&tables->arena, sizeof *module);
        const struct elf_file *elf =
            mapped_file_open(tables->files, mapped_files_at(tables->files, number));
        if (elf && elf->architecture == ARCHITECTURE_NATIVE)
            find_tables(elf, &tables->arena, module);
        module->number = number;
        *known = (uintptr_t)module;
    }
    return (const struct unwind_module *)(uintptr_t)*known;
}

const struct unwind_module *unwind_tables_of_mapping(struct unwind_tables *tables,
                                                     const struct mapping *mapping)
{
    uint32_t number = mapping->file->number;
    const uint64_t identity[] = { mapping->start, mapping->end, mapping->offset, number };
    uint64_t *known = word_map_at(&tables->of_mapping, hash_bytes(identity, sizeof identity));
    if (!*known) {
        struct unwind_module *module =
            arena_copy(&tables->arena, unwind_tables_of_file(tables, number), sizeof *module);
        module->start = mapping->start;
        module->end = mapping->end;
        module->bias = mapping_bias(mapping);
        *known = (uintptr_t)module;
    }
    return (const struct unwind_module *)(uintptr_t)*known;
}

void unwind_tables_free(struct unwind_tables *tables)
{
    word_map_free(&tables->of_file);
    word_map_free(&tables->of_mapping);
    arena_free(&tables->arena);
}
