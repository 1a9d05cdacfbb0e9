#include "tool/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tool/util/memory.h"

static struct elf_file *adopt(struct elf_file *file)
{
    GElf_Ehdr header;
    size_t size = 0;
    const char *bytes = file->elf ? elf_rawfile(file->elf, &size) : NULL;
    if (!bytes || !gelf_getehdr(file->elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB) {
        elf_file_close(file);
        errno = ENOEXEC;
        return NULL;
    }
    file->contents = cursor_over(bytes, size);
    file->is_relocatable = header.e_type == ET_REL;
    if (header.e_machine == EM_X86_64)
        file->architecture = ARCHITECTURE_X86_64;
    else if (header.e_machine == EM_AARCH64)
        file->architecture = ARCHITECTURE_AARCH64;

    const void *id;
    ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);
    if (id_size > 0)
        file->build_id = (struct build_id){ id, id_size };
    return file;
}

struct elf_file *elf_file_open(const char *path)
{
    /* A path from an imported profile may name a device or a pipe, which must not be opened. */
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    if (!S_ISREG(status.st_mode)) {
        errno = ENOEXEC;
        return NULL;
    }
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return NULL;
    fstat(descriptor, &status);

    elf_version(EV_CURRENT);
    struct elf_file *file = memory_allocate(1, sizeof *file);
    file->descriptor = descriptor;
    file->path = memory_copy_string(path);
    file->modified_ns = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
    /* Private, because the readers of DWARF rewrite a few bytes. */
    file->elf = elf_begin(descriptor, ELF_C_READ_MMAP_PRIVATE, NULL);
    return adopt(file);
}

/* The number of bytes that an absolute relocation fills, or 0 for any other kind. */
static size_t relocation_width(const struct elf_file *file, uint32_t type)
{
    if (file->architecture == ARCHITECTURE_AARCH64)
        return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
    return type == R_X86_64_64 ? 8 : type == R_X86_64_32 || type == R_X86_64_32S ? 4 : 0;
}

static void relocate_section(struct elf_file *file, const struct elf_section *relocations)
{
    struct elf_section target;
    struct elf_section symbols;
    if (!elf_file_section_at(file, relocations->header.sh_info, &target) ||
        !elf_file_section_at(file, relocations->header.sh_link, &symbols) ||
        strncmp(target.name, ".debug_", strlen(".debug_")) != 0 ||
        (target.header.sh_flags & SHF_COMPRESSED))
        return;
    struct cursor entries = elf_file_section_bytes(file, relocations);
    for (Elf64_Rela entry; cursor_read(&entries, &entry, sizeof entry);) {
        struct cursor table = elf_file_section_bytes(file, &symbols);
        struct cursor place = elf_file_section_bytes(file, &target);
        size_t width = relocation_width(file, ELF64_R_TYPE(entry.r_info));
        Elf64_Sym symbol;
        struct elf_section home;
        cursor_seek(&table, ELF64_R_SYM(entry.r_info) * sizeof symbol);
        cursor_seek(&place, entry.r_offset);
        if (!cursor_read(&table, &symbol, sizeof symbol) || cursor_left(&place) < GREATER(width, 1))
            continue;
        uint64_t value = symbol.st_value + entry.r_addend;
        if (elf_file_section_at(file, symbol.st_shndx, &home))
            value += home.header.sh_addr;
        memcpy((void *)place.next, &value, width);
    }
}

struct elf_file *elf_file_from_image(const void *image, size_t size)
{
    if (size < sizeof(Elf64_Ehdr)) {
        errno = ENOEXEC;
        return NULL;
    }
    elf_version(EV_CURRENT);
    struct elf_file *file = memory_allocate(1, sizeof *file);
    file->descriptor = -1;
    file->image = memcpy(memory_allocate(size + 1, 1), image, size);
    file->elf = elf_memory(file->image, size);
    if (!adopt(file))
        return NULL;
    struct elf_section section = { 0 };
    while (file->is_relocatable && elf_file_next_section(file, &section)) {
        if (section.header.sh_type == SHT_RELA)
            relocate_section(file, &section);
    }
    return file;
}

void elf_file_release_descriptor(struct elf_file *file)
{
    if (!file || file->descriptor < 0)
        return;
    elf_cntl(file->elf, ELF_C_FDDONE);
    close(file->descriptor);
    file->descriptor = -1;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    if (file->descriptor >= 0)
        close(file->descriptor);
    free(file->image);
    free(file->path);
    free(file);
}

static bool describe(const struct elf_file *file, Elf_Scn *handle, struct elf_section *section)
{
    size_t names;
    section->handle = handle;
    if (!handle || !gelf_getshdr(handle, &section->header))
        return false;
    const char *name = elf_getshdrstrndx(file->elf, &names) == 0
                           ? elf_strptr(file->elf, names, section->header.sh_name)
                           : NULL;
    section->name = name ? name : "";
    return true;
}

bool elf_file_next_section(const struct elf_file *file, struct elf_section *section)
{
    return describe(file, elf_nextscn(file->elf, section->handle), section);
}

bool elf_file_section_at(const struct elf_file *file, size_t index, struct elf_section *section)
{
    return index != SHN_UNDEF && describe(file, elf_getscn(file->elf, index), section);
}

bool elf_file_section_named(const struct elf_file *file, const char *name,
                            struct elf_section *section)
{
    *section = (struct elf_section){ 0 };
    while (elf_file_next_section(file, section)) {
        if (section->header.sh_type != SHT_NOBITS && strcmp(section->name, name) == 0)
            return true;
    }
    return false;
}

bool elf_file_section_of_type(const struct elf_file *file, uint32_t type,
                              struct elf_section *section)
{
    *section = (struct elf_section){ 0 };
    while (elf_file_next_section(file, section)) {
        if (section->header.sh_type == type)
            return true;
    }
    return false;
}

static struct cursor slice(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    struct cursor whole = file->contents;
    cursor_seek(&whole, offset);
    return cursor_slice(&whole, size);
}

struct cursor elf_file_section_bytes(const struct elf_file *file, const struct elf_section *section)
{
    bool is_stored = section->header.sh_type != SHT_NOBITS;
    return slice(file, section->header.sh_offset, is_stored ? section->header.sh_size : UINT64_MAX);
}

bool elf_file_segment_of_type(const struct elf_file *file, uint32_t type, GElf_Phdr *segment)
{
    for (int i = 0; gelf_getphdr(file->elf, i, segment); i++) {
        if (segment->p_type == type)
            return true;
    }
    return false;
}

struct cursor elf_file_bytes_at(const struct elf_file *file, uint64_t address)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        uint64_t within = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && within < segment.p_filesz)
            return slice(file, segment.p_offset + within, segment.p_filesz - within);
    }
    return slice(file, 0, UINT64_MAX);
}

bool elf_file_address_of_offset(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz) {
            *address = segment.p_vaddr + (offset - segment.p_offset);
            return true;
        }
    }
    return false;
}

bool build_id_equal(struct build_id left, struct build_id right)
{
    return left.size == right.size && (!left.size || !memcmp(left.bytes, right.bytes, left.size));
}

char *build_id_text(struct build_id id)
{
    char *text = memory_allocate(2 * id.size + 1, 1);
    for (size_t i = 0; i < id.size; i++)
        snprintf(text + 2 * i, 3, "%02x", id.bytes[i]);
    return text;
}

size_t build_id_parse(const char *text, uint8_t bytes[BUILD_ID_LARGEST])
{
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    if (text[digits] || digits % 2 || digits / 2 > BUILD_ID_LARGEST)
        return 0;
    for (size_t i = 0; i < digits; i += 2)
        bytes[i / 2] = strtoul((char[]){ text[i], text[i + 1], '\0' }, NULL, 16);
    return digits / 2;
}
