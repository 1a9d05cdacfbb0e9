#include "agent/runtime/loaded_elf.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "agent/runtime/lines.h"
#include "agent/runtime/memory.h"
#include "common/base/cursor.h"
#include "common/base/system_call.h"

enum { SMALLEST_PAGE_BYTES = 4096, ANY_NOTE_TYPE = 0 };

struct segments {
    const Elf64_Phdr *items;
    size_t count;
    uintptr_t bias;
};

static struct segments program_segments(void)
{
    return (struct segments){ (const Elf64_Phdr *)getauxval(AT_PHDR), getauxval(AT_PHNUM),
                              _r_debug.r_map->l_addr };
}

static bool segments_at(uintptr_t address, Elf64_Ehdr *header, struct segments *segments)
{
    if (!memory_read(address, header, sizeof *header) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    segments->items = (const Elf64_Phdr *)(address + header->e_phoff);
    segments->count = header->e_phnum;
    Elf64_Phdr last;
    return segments->count > 0 &&
           memory_read((uintptr_t)&segments->items[segments->count - 1], &last, sizeof last);
}

/* The contents of the first such note; a failed cursor if there is none. */
static struct cursor find_note(const struct segments *segments, const char *owner, uint32_t type)
{
    for (const Elf64_Phdr *segment = segments->items; segment < segments->items + segments->count;
         segment++) {
        char first;
        if (segment->p_type != PT_NOTE ||
            !memory_read(segments->bias + segment->p_vaddr, &first, 1))
            continue;
        struct cursor notes =
            cursor_over((const void *)(segments->bias + segment->p_vaddr), segment->p_memsz);
        size_t alignment = segment->p_align == 8 ? 8 : 4;
        for (Elf64_Nhdr note; cursor_read(&notes, &note, sizeof note);) {
            const char *name = (const char *)cursor_bytes(&notes, note.n_namesz);
            cursor_seek(&notes, align_up(cursor_offset(&notes), alignment));
            struct cursor contents = cursor_slice(&notes, note.n_descsz);
            if (name && note.n_namesz > strlen(owner) &&
                memcmp(name, owner, strlen(owner) + 1) == 0 &&
                (type == ANY_NOTE_TYPE || note.n_type == type))
                return contents;
            cursor_seek(&notes, align_up(cursor_offset(&notes), alignment));
        }
    }
    return (struct cursor){ .failed = true };
}

bool loaded_elf_program_has_note(const char *owner)
{
    struct segments segments = program_segments();
    return !find_note(&segments, owner, ANY_NOTE_TYPE).failed;
}

static void read_layout(const struct segments *segments, uintptr_t header_address,
                        struct unwind_module *module)
{
    *module = (struct unwind_module){ .start = UINTPTR_MAX, .bias = segments->bias };
    for (const Elf64_Phdr *segment = segments->items; segment < segments->items + segments->count;
         segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        uintptr_t start = segments->bias + segment->p_vaddr;
        module->start = LESSER(module->start, start);
        module->end = GREATER(module->end, start + segment->p_memsz);
        if (header_address >= start && header_address < start + segment->p_memsz) {
            module->tables = (const uint8_t *)start;
            module->tables_size = segment->p_memsz;
            module->tables_address = segment->p_vaddr;
            module->header_address = header_address - segments->bias;
        }
    }
}

/* The loader keeps a name as it was given, which may be relative to a folder that the program has
 * since left; and it has none for the program. */
__attribute__((noinline)) static struct name *find_path(const char *name, uintptr_t start)
{
    static const char deleted[] = " (deleted)";
    char buffer[PATH_MAX] = "";
    struct mapping mapping;
    if (lines_find_mapping(start, buffer, sizeof buffer, &mapping) && mapping.path[0] == '/') {
        name = mapping.path;
    } else if (!name[0]) {
        long length =
            SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", buffer, sizeof buffer - 1);
        buffer[GREATER(length, 0)] = '\0';
        name = length > 0 ? buffer : (const char *)getauxval(AT_EXECFN);
    }
    size_t size = strlen(name);
    if (size > strlen(deleted) && strcmp(name + size - strlen(deleted), deleted) == 0)
        size -= strlen(deleted);
    return names_intern_in(NAMES_OF_FILES, name, size);
}

static void read_identity(const struct segments *segments, struct loaded_elf *elf)
{
    struct cursor build_id = find_note(segments, "GNU", NT_GNU_BUILD_ID);
    size_t size = cursor_left(&build_id);
    struct stat status = { 0 };
    if (size > 0 && size <= sizeof elf->record.build_id) {
        elf->record.build_id_size = size;
        memcpy(elf->record.build_id, build_id.next, size);
        if ((uintptr_t)build_id.end - elf->unwind.start <= SMALLEST_PAGE_BYTES)
            elf->loaded_build_id = build_id.next;
    } else if (SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, elf->path->bytes, &status, 0) == 0) {
        elf->record.file_size = status.st_size;
        elf->record.modified_ns = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
    }
}

bool loaded_elf_read(const struct dl_find_object *found, struct loaded_elf *elf)
{
    const struct link_map *map = found->dlfo_link_map;
    bool is_program = map == _r_debug.r_map;
    struct segments segments =
        is_program ? program_segments() : (struct segments){ .bias = map->l_addr };
    Elf64_Ehdr header = { 0 };
    if (!is_program && !segments_at((uintptr_t)found->dlfo_map_start, &header, &segments) &&
        !segments_at(map->l_addr, &header, &segments))
        return false;

    *elf = (struct loaded_elf){ .record.flags = is_program ? MODULE_IS_EXECUTABLE : 0 };
    read_layout(&segments, (uintptr_t)found->dlfo_eh_frame, &elf->unwind);
    elf->record.start = elf->unwind.start;
    elf->record.end = elf->unwind.end;
    elf->record.bias = elf->unwind.bias;

    const char *name = map->l_name;
    if (elf->unwind.start == getauxval(AT_SYSINFO_EHDR)) {
        elf->image_size = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
        elf->path = names_intern_in(NAMES_OF_FILES, "[vdso]", strlen("[vdso]"));
    } else {
        bool is_lasting = name[0] == '/' && strncmp(name, "/proc/", strlen("/proc/")) != 0;
        elf->path = is_lasting ? names_intern_in(NAMES_OF_FILES, name, strlen(name))
                               : find_path(name, elf->unwind.start);
    }
    if (elf->path)
        read_identity(&segments, elf);
    return true;
}

bool loaded_elf_is_unchanged(const struct loaded_elf *elf)
{
    return !elf->loaded_build_id ||
           memcmp(elf->loaded_build_id, elf->record.build_id, elf->record.build_id_size) == 0;
}
