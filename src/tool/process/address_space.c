#include "tool/process/address_space.h"

/* The index of the first mapping that ends after `address`. */
static size_t first_after(const struct address_space *space, uint64_t address)
{
    size_t low = 0;
    for (size_t high = space->mappings.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (space->mappings.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void address_space_map(struct address_space *space, struct mapping mapping)
{
    if (mapping.start >= mapping.end)
        return;
    VECTOR_RESERVE(&space->mappings, space->mappings.count + 2);
    struct mapping *items = space->mappings.items;
    size_t first = first_after(space, mapping.start);
    size_t end = first;
    while (end < space->mappings.count && items[end].start < mapping.end)
        end++;
    struct mapping pieces[3];
    size_t count = 0;
    if (first < end && items[first].start < mapping.start) {
        pieces[count] = items[first];
        pieces[count++].end = mapping.start;
    }
    pieces[count++] = mapping;
    if (first < end && items[end - 1].end > mapping.end) {
        struct mapping rest = items[end - 1];
        if (rest.offset != MAPPING_OFFSET_UNKNOWN)
            rest.offset += mapping.end - rest.start;
        rest.start = mapping.end;
        pieces[count++] = rest;
    }
    memmove(items + first + count, items + end, (space->mappings.count - end) * sizeof *items);
    memcpy(items + first, pieces, count * sizeof *items);
    space->mappings.count += count - (end - first);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t index = first_after(space, address);
    if (index == space->mappings.count || space->mappings.items[index].start > address)
        return NULL;
    return &space->mappings.items[index];
}

void address_space_copy(struct address_space *copy, const struct address_space *space)
{
    copy->mappings.count = 0;
    VECTOR_EACH(&space->mappings, mapping)
        VECTOR_PUSH(&copy->mappings, *mapping);
}

void address_space_free(struct address_space *space)
{
    VECTOR_FREE(&space->mappings);
}

/* A mapping starts at a page, and so perhaps a little before its segment. */
uint64_t mapping_bias(const struct mapping *mapping)
{
    const struct elf_file *elf = mapping->file->elf;
    GElf_Phdr segment;
    uint64_t offset_end = mapping->offset + (mapping->end - mapping->start);
    for (int i = 0; elf && gelf_getphdr(elf->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            segment.p_offset < offset_end && mapping->offset < segment.p_offset + segment.p_filesz)
            return mapping->start - mapping->offset + segment.p_offset - segment.p_vaddr;
    }
    return mapping->start - mapping->offset;
}

/* Such a mapping is the file's code, which lies at its own addresses unless the file can move. */
static bool address_without_offset(const struct elf_file *elf, const struct mapping *mapping,
                                   uint64_t address, uint64_t *elf_address)
{
    enum { PAGE_BYTES = 4096 };
    GElf_Ehdr header;
    GElf_Phdr segment;
    *elf_address = address;
    if (!mapping->start || !gelf_getehdr(elf->elf, &header) || header.e_type == ET_EXEC)
        return true;
    for (int i = 0; gelf_getphdr(elf->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X)) {
            *elf_address = address - mapping->start + align_down(segment.p_vaddr, PAGE_BYTES);
            return true;
        }
    }
    return false;
}

static bool mapping_elf_address(struct mapped_files *files, const struct mapping *mapping,
                                uint64_t address, uint64_t *elf_address)
{
    const struct elf_file *elf =
        mapping && mapping->file ? mapped_file_open(files, mapping->file) : NULL;
    if (!elf)
        return false;
    if (mapping->offset == MAPPING_OFFSET_UNKNOWN)
        return address_without_offset(elf, mapping, address, elf_address) &&
               !elf_file_bytes_at(elf, *elf_address).failed;
    return elf_file_address_of_offset(elf, address - mapping->start + mapping->offset, elf_address);
}

struct frame_list mapping_frames(struct mapped_files *files, const struct mapping *mapping,
                                 uint64_t address)
{
    uint64_t elf_address;
    if (!mapping_elf_address(files, mapping, address, &elf_address))
        return (struct frame_list){ 0 };
    return symbolizer_resolve(mapping->file->binary, elf_address);
}
