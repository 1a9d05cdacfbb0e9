#include "tool/symbols/plt.h"

enum { USUAL_STUB_SIZE = 16, AARCH64_LONGEST_STUB = 24 };

void plt_open(struct plt *plt, const struct elf_file *file, const struct symbol_table *symbols)
{
    *plt = (struct plt){ .file = file, .symbols = symbols };
    struct elf_section section = { 0 };
    while (elf_file_next_section(file, &section)) {
        const GElf_Shdr *header = &section.header;
        if ((header->sh_flags & SHF_EXECINSTR) &&
            (strncmp(section.name, ".plt", 4) == 0 || strcmp(section.name, ".iplt") == 0)) {
            /* A static program's stubs are short, and its header does not say so. */
            struct cursor code = elf_file_section_bytes(file, &section);
            bool is_short = header->sh_entsize == 8 ||
                            (cursor_u64(&code) & 0xffff00000000ffff) == 0x90660000000025ff;
            range_index_add(&plt->sections, header->sh_addr, header->sh_addr + header->sh_size,
                            is_short ? 8 : USUAL_STUB_SIZE);
        }
    }
    range_index_sort(&plt->sections);
}

void plt_close(struct plt *plt)
{
    range_index_free(&plt->sections);
    word_map_free(&plt->slots);
}

static void read_slots(struct plt *plt, const struct elf_section *relocations)
{
    struct elf_section symbols;
    struct elf_section names;
    bool has_symbols = elf_file_section_at(plt->file, relocations->header.sh_link, &symbols) &&
                       elf_file_section_at(plt->file, symbols.header.sh_link, &names);
    struct cursor entries = elf_file_section_bytes(plt->file, relocations);
    for (Elf64_Rela entry; cursor_read(&entries, &entry, sizeof entry);) {
        uint32_t type = ELF64_R_TYPE(entry.r_info);
        const char *name = "";
        if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE) {
            const struct symbol *chooser = symbol_table_covering(plt->symbols, entry.r_addend);
            name = chooser ? chooser->name : "";
        } else if (has_symbols && (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
                                   type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT)) {
            struct cursor table = elf_file_section_bytes(plt->file, &symbols);
            struct cursor text = elf_file_section_bytes(plt->file, &names);
            cursor_seek(&table, ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym));
            cursor_seek(&text, cursor_u32(&table));
            name = cursor_string(&text);
        }
        if (*name)
            *word_map_at(&plt->slots, entry.r_offset) = (uintptr_t)name;
    }
}

const char *plt_slot_name(struct plt *plt, uint64_t address)
{
    struct elf_section section = { 0 };
    while (plt->file && !plt->has_slots && elf_file_next_section(plt->file, &section)) {
        if (section.header.sh_type == SHT_RELA && (section.header.sh_flags & SHF_ALLOC))
            read_slots(plt, &section);
    }
    plt->has_slots = true;
    const uint64_t *name = word_map_find(&plt->slots, address);
    return name ? (const char *)(uintptr_t)*name : NULL;
}

static bool skip(struct cursor *code, uint64_t bytes, size_t size)
{
    struct cursor ahead = *code;
    if (cursor_unsigned(&ahead, size) != bytes)
        return false;
    *code = ahead;
    return true;
}

/* The pointer that the stub jumps through, or 0. */
static uint64_t x86_64_slot(const struct plt *plt, uint64_t start)
{
    struct cursor code = elf_file_bytes_at(plt->file, start);
    skip(&code, 0xfa1e0ff3, 4); /* endbr64 */
    if (skip(&code, 0xbb41, 2)) /* mov r11d, INDEX: the mold linker's */
        cursor_u32(&code);
    skip(&code, 0xf2, 1);        /* bnd */
    if (!skip(&code, 0x25ff, 2)) /* jmp [rip + DISTANCE] */
        return 0;
    int32_t distance = (int32_t)cursor_u32(&code);
    return start + cursor_offset(&code) + distance;
}

/* The same, if `adrp x16, PAGE` and `ldr x17, [x16, OFFSET]` stand at `start`. */
static uint64_t aarch64_slot(const struct plt *plt, uint64_t start)
{
    struct cursor code = elf_file_bytes_at(plt->file, start);
    uint32_t page = cursor_u32(&code);
    uint32_t load = cursor_u32(&code);
    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    uint32_t pages = (page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3);
    int64_t distance = (int64_t)(int32_t)(pages << 11) * 2;
    return align_down(start, 4096) + distance + (load >> 10 & 0xfff) * 8;
}

/* Stubs are 16 or 24 bytes here, by the kind of branch protection, so look for their start. */
static uint64_t find_aarch64_stub(const struct plt *plt, uint64_t address, struct plt_stub *stub)
{
    const uint32_t landing_pad = 0xd503245f;
    uint64_t start = align_down(address, 4);
    struct cursor code = elf_file_bytes_at(plt->file, start);
    start += cursor_u32(&code) == landing_pad ? 4 : 0;
    for (uint64_t back = 0; back < AARCH64_LONGEST_STUB; back += 4) {
        uint64_t slot = aarch64_slot(plt, start - back);
        if (!slot)
            continue;
        code = elf_file_bytes_at(plt->file, start - back - 4);
        stub->start = start - back - (cursor_u32(&code) == landing_pad ? 4 : 0);
        bool is_long = !aarch64_slot(plt, stub->start + USUAL_STUB_SIZE);
        stub->end = stub->start + (is_long ? AARCH64_LONGEST_STUB : USUAL_STUB_SIZE);
        return slot;
    }
    return 0;
}

bool plt_find_stub(struct plt *plt, uint64_t address, struct plt_stub *stub)
{
    const struct range *section = range_index_find(&plt->sections, address);
    if (!section)
        return false;
    stub->start = address - (address - section->start) % section->value;
    stub->end = stub->start + section->value;
    uint64_t slot = plt->file->architecture == ARCHITECTURE_AARCH64
                        ? find_aarch64_stub(plt, address, stub)
                        : x86_64_slot(plt, stub->start);
    stub->end = LESSER(stub->end, section->end);
    stub->callee = slot ? plt_slot_name(plt, slot) : NULL;
    return true;
}
