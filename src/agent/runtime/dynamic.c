#include "agent/runtime/dynamic.h"

#include <string.h>
#include <sys/auxv.h>

#include "agent/runtime/memory.h"
#include "common/base/system_call.h"

/* The loader adds the bias to these addresses, unless the section is read-only. */
static void *find_table(const struct dynamic *file, const Elf64_Dyn *entry, int64_t tag)
{
    for (; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return (void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < file->start ? file->bias : 0));
    }
    return NULL;
}

static size_t find_number(const Elf64_Dyn *entry, int64_t tag)
{
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

bool dynamic_open(struct dynamic *file, uintptr_t bias, const Elf64_Phdr *segments, size_t count)
{
    *file = (struct dynamic){
        .bias = bias, .start = UINTPTR_MAX, .segments = segments, .segment_count = count
    };
    const Elf64_Dyn *entries = NULL;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type == PT_DYNAMIC)
            entries = (const Elf64_Dyn *)(bias + segment->p_vaddr);
        if (segment->p_type == PT_LOAD) {
            file->start = LESSER(file->start, bias + segment->p_vaddr);
            file->end = GREATER(file->end, bias + segment->p_vaddr + segment->p_memsz);
        }
    }
    if (!entries)
        return false;
    file->symbols = find_table(file, entries, DT_SYMTAB);
    file->names = find_table(file, entries, DT_STRTAB);
    file->gnu_hash = find_table(file, entries, DT_GNU_HASH);
    const Elf64_Rela *data = find_table(file, entries, DT_RELA);
    size_t data_count = find_number(entries, DT_RELASZ) / sizeof *data;
    size_t relative_count = find_number(entries, DT_RELACOUNT);
    if (data && data_count > relative_count)
        file->data = (struct relocations){ data + relative_count, data_count - relative_count };
    const Elf64_Rela *linkage = find_table(file, entries, DT_JMPREL);
    if (linkage)
        file->linkage =
            (struct relocations){ linkage, find_number(entries, DT_PLTRELSZ) / sizeof *linkage };
    return file->symbols && file->names;
}

bool dynamic_open_mapped(struct dynamic *file, uintptr_t start, uintptr_t bias)
{
    Elf64_Ehdr header;
    return memory_read(start, &header, sizeof header) &&
           memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
           header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr) <= getauxval(AT_PAGESZ) &&
           dynamic_open(file, bias, (const Elf64_Phdr *)(start + header.e_phoff), header.e_phnum);
}

static Elf64_Sym *find_symbol(const struct dynamic *file, const char *name, const Elf64_Sym *after)
{
    enum { BUCKET_COUNT, FIRST_SYMBOL, BLOOM_WORDS, HEADER_WORDS = 4, HASH_SEED = 5381 };
    const uint32_t *header = file->gnu_hash;
    if (!header || !header[BUCKET_COUNT])
        return NULL;
    uint32_t hash = HASH_SEED;
    for (const char *next = name; *next; next++)
        hash = hash * 33 + (uint8_t)*next;
    const uint32_t *buckets = header + HEADER_WORDS + 2 * (size_t)header[BLOOM_WORDS];
    const uint32_t *chains = buckets + header[BUCKET_COUNT];
    for (uint32_t index = buckets[hash % header[BUCKET_COUNT]]; index; index++) {
        Elf64_Sym *symbol = &file->symbols[index];
        uint32_t link = chains[index - header[FIRST_SYMBOL]];
        if ((link | 1) == (hash | 1) && (!after || symbol > after) &&
            symbol->st_shndx != SHN_UNDEF && strcmp(file->names + symbol->st_name, name) == 0)
            return symbol;
        if (link & 1)
            break;
    }
    return NULL;
}

Elf64_Sym *dynamic_find_function(const struct dynamic *file, const char *name,
                                 const Elf64_Sym *after)
{
    Elf64_Sym *symbol = find_symbol(file, name, after);
    while (symbol && ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
        symbol = find_symbol(file, name, symbol);
    return symbol;
}

uintptr_t dynamic_find_address(const struct dynamic *file, const char *name)
{
    const Elf64_Sym *symbol = find_symbol(file, name, NULL);
    return symbol ? file->bias + symbol->st_value : 0;
}

/* All the pages that share the protection, so that a change does not split their mapping. */
static struct pages pages_around(const struct dynamic *file, uintptr_t address)
{
    uintptr_t page_bytes = getauxval(AT_PAGESZ);
    struct pages found = { 0 };
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        uintptr_t start = align_down(file->bias + segment->p_vaddr, page_bytes);
        uintptr_t end = file->bias + segment->p_vaddr + segment->p_memsz;
        if (segment->p_type == PT_GNU_RELRO && address >= start &&
            address < align_down(end, page_bytes))
            return (struct pages){ start, align_down(end, page_bytes), PROT_READ };
        if (segment->p_type == PT_LOAD && address >= start && address < end)
            found = (struct pages){ start, align_up(end, page_bytes),
                                    PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                                        (segment->p_flags & PF_X ? PROT_EXEC : 0) };
    }
    return found;
}

void dynamic_end_writing(struct dynamic *file)
{
    struct pages pages = file->unprotected;
    if (pages.end)
        SYSTEM_CALL(SYS_mprotect, pages.start, pages.end - pages.start, pages.protection);
    file->unprotected = (struct pages){ 0 };
}

static bool make_writable(struct dynamic *file, uintptr_t address)
{
    struct pages pages = pages_around(file, address);
    if (!pages.end || (pages.protection & PROT_WRITE))
        return pages.end;
    /* Code must keep its protection, which on AArch64 may include that of branch targets. */
    if (pages.protection & PROT_EXEC) {
        pages.start = align_down(address, getauxval(AT_PAGESZ));
        pages.end = pages.start + getauxval(AT_PAGESZ);
    }
    dynamic_end_writing(file);
    if (SYSTEM_CALL(SYS_mprotect, pages.start, pages.end - pages.start,
                    pages.protection | PROT_WRITE) != 0)
        return false;
    file->unprotected = pages;
    return true;
}

bool dynamic_write(struct dynamic *file, uint64_t *place, uint64_t value)
{
    uintptr_t address = (uintptr_t)place;
    if ((address < file->unprotected.start || address >= file->unprotected.end) &&
        !make_writable(file, address))
        return false;
    *place = value;
    return true;
}
