#include "tool/symbols/unwind_ranges.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "tool/util/word_map.h"

/* The number in a pointer of this encoding, before its base is added. */
static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return cursor_sleb(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (int32_t)cursor_u32(cursor);
    default:
        return cursor_u64(cursor);
    }
}

static uint64_t read_pointer(struct cursor *cursor, uint8_t encoding, uint64_t own_address)
{
    return read_encoded(cursor, encoding) + ((encoding & 0x70) == DW_EH_PE_pcrel ? own_address : 0);
}

static uint8_t address_encoding(const Dwarf_CIE *common)
{
    struct cursor data = cursor_over(common->augmentation_data, common->augmentation_data_size);
    for (const char *letter = common->augmentation; *letter; letter++) {
        if (*letter == 'R')
            return cursor_u8(&data);
        if (*letter == 'L')
            cursor_u8(&data);
        if (*letter == 'P')
            read_encoded(&data, cursor_u8(&data));
    }
    return DW_EH_PE_absptr;
}

/* The table, found through the program headers when the section headers were removed. */
static struct cursor find_table(const struct elf_file *file, uint64_t *address)
{
    struct elf_section section;
    GElf_Phdr segment;
    if (elf_file_section_named(file, ".eh_frame", &section)) {
        *address = section.header.sh_addr;
        return elf_file_section_bytes(file, &section);
    }
    if (!elf_file_segment_of_type(file, PT_GNU_EH_FRAME, &segment))
        return cursor_over(NULL, 0);
    struct cursor header = elf_file_bytes_at(file, segment.p_vaddr);
    uint8_t encoding = cursor_u32(&header) >> 8;
    *address = read_pointer(&header, encoding, segment.p_vaddr + sizeof(uint32_t));
    return header.failed ? header : elf_file_bytes_at(file, *address);
}

void unwind_ranges_read(const struct elf_file *file, struct range_index *ranges)
{
    uint64_t table_address = 0;
    struct cursor table = find_table(file, &table_address);
    Elf_Data data = { .d_buf = (void *)table.start, .d_size = cursor_left(&table) };
    struct word_map encodings = { 0 };
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next;
         dwarf_next_cfi(file->contents.start, &data, true, offset, &next, &entry) == 0;
         offset = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            *word_map_at(&encodings, offset) = address_encoding(&entry.cie);
            continue;
        }
        const uint64_t *encoding = word_map_find(&encodings, entry.fde.CIE_pointer);
        if (!encoding || entry.fde.end < entry.fde.start)
            continue;
        struct cursor fields = cursor_over(entry.fde.start, entry.fde.end - entry.fde.start);
        uint64_t start =
            read_pointer(&fields, *encoding, table_address + (entry.fde.start - table.start));
        uint64_t size = read_encoded(&fields, *encoding);
        range_index_add(ranges, start, start + size, 0);
    }
    word_map_free(&encodings);
    range_index_sort(ranges);
}
