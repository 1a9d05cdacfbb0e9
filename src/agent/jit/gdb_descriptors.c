#include "agent/jit/gdb_descriptors.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <sys/stat.h>

#include "agent/runtime/memory.h"
#include "common/base/cursor.h"
#include "common/base/hash.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"

#define DESCRIPTOR_NAME "__jit_debug_descriptor"

enum { MAX_MODULES = 2048, DESCRIPTOR_BYTES = 24, LARGEST_DESCRIPTOR_BYTES = 64 };

static uintptr_t found[GDB_MAX_DESCRIPTORS];
static size_t found_count;
static uint32_t searched[MAX_MODULES * 2];
static size_t searched_count;

/* The loader adds libraries after this one. */
static uintptr_t last_address;
static struct link_map last_map;
static int64_t listed_ns;

static void add(uintptr_t address)
{
    for (size_t i = 0; i < found_count; i++) {
        if (found[i] == address)
            return;
    }
    if (found_count < GDB_MAX_DESCRIPTORS)
        found[found_count++] = address;
}

static struct cursor read_section(struct cursor file, const Elf64_Ehdr *header, size_t index,
                                  Elf64_Shdr *section)
{
    cursor_seek(&file, header->e_shoff + index * sizeof *section);
    cursor_read(&file, section, sizeof *section);
    cursor_seek(&file, section->sh_offset);
    return cursor_slice(&file, section->sh_size);
}

/* The type and size rule out nearly all symbols, whose names then need not be paged in. */
static void search_symbols(struct cursor symbols, struct cursor names, uintptr_t bias)
{
    for (Elf64_Sym symbol; cursor_read(&symbols, &symbol, sizeof symbol);) {
        if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF ||
            symbol.st_size < DESCRIPTOR_BYTES || symbol.st_size > LARGEST_DESCRIPTOR_BYTES)
            continue;
        struct cursor name = names;
        cursor_seek(&name, symbol.st_name);
        const uint8_t *bytes = cursor_bytes(&name, sizeof DESCRIPTOR_NAME);
        if (bytes && memcmp(bytes, DESCRIPTOR_NAME, sizeof DESCRIPTOR_NAME) == 0)
            add(symbol.st_value + bias);
    }
}

static void search_sections(struct cursor file, uintptr_t bias)
{
    Elf64_Ehdr header;
    if (!cursor_read(&file, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return;
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section;
        struct cursor symbols = read_section(file, &header, i, &section);
        if (section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM)
            search_symbols(symbols, read_section(file, &header, section.sh_link, &section), bias);
    }
}

struct mapped_file {
    const char *path;
    void *bytes;
    size_t size;
};

static void map_file(void *state)
{
    struct mapped_file *file = state;
    long descriptor =
        SYSTEM_CALL(SYS_openat, AT_FDCWD, file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return;
    struct stat status = { 0 };
    SYSTEM_CALL(SYS_fstat, descriptor, &status);
    file->size = status.st_size;
    file->bytes = system_map(file->size, PROT_READ, MAP_PRIVATE, (int)descriptor);
    SYSTEM_CALL(SYS_close, descriptor);
}

static void search_file(const char *path, uintptr_t bias)
{
    struct mapped_file file = { .path = path };
    private_files_run_in_helper(map_file, &file);
    if (file.bytes) {
        search_sections(cursor_over(file.bytes, file.size), bias);
        system_unmap(file.bytes, file.size);
    }
}

static bool is_new(const struct link_map *map)
{
    uint32_t hash =
        hash_combine(hash_combine(map->l_addr, (uintptr_t)map->l_ld), (uintptr_t)map->l_name) | 1;
    size_t slot = hash / 2 % COUNT_OF(searched);
    for (; searched[slot] && searched[slot] != hash; slot = (slot + 1) % COUNT_OF(searched))
        continue;
    if (searched[slot] || searched_count == MAX_MODULES)
        return false;
    searched[slot] = hash;
    searched_count++;
    return true;
}

/* The loader may be changing its list, so each link is a copy that may fail. */
static void search_modules(void)
{
    uintptr_t address = (uintptr_t)_r_debug.r_map;
    struct link_map map;
    for (size_t i = 0; address && i < MAX_MODULES && memory_copy(address, &map, sizeof map); i++) {
        char path[PATH_MAX];
        if (is_new(&map) && memory_copy_string((uintptr_t)map.l_name, path, PATH_MAX))
            search_file(path[0] ? path : "/proc/thread-self/exe", map.l_addr);
        last_address = address;
        last_map = map;
        address = (uintptr_t)map.l_next;
    }
}

size_t gdb_descriptors_find(int64_t now_ns, const uintptr_t **addresses)
{
    struct link_map map;
    if (!last_address || now_ns - listed_ns > NS_PER_SECOND ||
        !memory_copy(last_address, &map, sizeof map) || memcmp(&map, &last_map, sizeof map) != 0) {
        listed_ns = now_ns;
        search_modules();
    }
    *addresses = found;
    return found_count;
}
