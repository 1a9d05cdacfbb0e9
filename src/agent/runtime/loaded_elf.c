#include "agent/runtime/loaded_elf.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "agent/runtime/lines.h"
#include "agent/runtime/memory.h"
#include "common/base/system_call.h"

enum { SMALLEST_PAGE_BYTES = 4096, ANY_NOTE_TYPE = 0, COPIES_CAP_BYTES = 64 << 20 };

typedef bool memory_reader(uintptr_t address, void *into, size_t size);

struct segments {
    uintptr_t address;
    size_t count;
    uintptr_t bias;
    memory_reader *read;
};

struct note {
    uintptr_t address;
    size_t size;
};

static struct segments program_segments(void)
{
    return (struct segments){ getauxval(AT_PHDR), getauxval(AT_PHNUM), _r_debug.r_map->l_addr,
                              memory_read };
}

static bool read_segment(const struct segments *segments, size_t index, Elf64_Phdr *segment)
{
    return index < segments->count &&
           segments->read(segments->address + index * sizeof *segment, segment, sizeof *segment);
}

static bool segments_at(uintptr_t address, Elf64_Ehdr *header, struct segments *segments)
{
    if (!segments->read(address, header, sizeof *header) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    segments->address = address + header->e_phoff;
    segments->count = header->e_phnum;
    return true;
}

/* The contents of the first such note; no address if there is none. */
static struct note find_note(const struct segments *segments, const char *owner, uint32_t type)
{
    size_t owner_size = strlen(owner) + 1;
    Elf64_Phdr segment;
    for (size_t i = 0; read_segment(segments, i, &segment); i++) {
        size_t alignment = segment.p_align == 8 ? 8 : 4;
        uintptr_t next = segments->bias + segment.p_vaddr;
        uintptr_t end = segment.p_type == PT_NOTE ? next + segment.p_memsz : next;
        struct {
            Elf64_Nhdr head;
            char name[4];
        } note;
        while (next + sizeof note <= end && segments->read(next, &note, sizeof note)) {
            uintptr_t contents = align_up(next + sizeof note.head + note.head.n_namesz, alignment);
            if (note.head.n_namesz >= owner_size && owner_size <= sizeof note.name &&
                memcmp(note.name, owner, owner_size) == 0 &&
                (type == ANY_NOTE_TYPE || note.head.n_type == type))
                return (struct note){ contents, note.head.n_descsz };
            next = align_up(contents + note.head.n_descsz, alignment);
        }
    }
    return (struct note){ 0 };
}

bool loaded_elf_program_has_note(const char *owner)
{
    struct segments segments = program_segments();
    return find_note(&segments, owner, ANY_NOTE_TYPE).address;
}

static bool read_layout(const struct segments *segments, uintptr_t header_address,
                        struct unwind_module *module)
{
    *module = (struct unwind_module){ .start = UINTPTR_MAX, .bias = segments->bias };
    for (size_t i = 0; i < segments->count; i++) {
        Elf64_Phdr segment;
        if (!read_segment(segments, i, &segment))
            return false;
        if (segment.p_type != PT_LOAD)
            continue;
        uintptr_t start = segments->bias + segment.p_vaddr;
        module->start = LESSER(module->start, start);
        module->end = GREATER(module->end, start + segment.p_memsz);
        if (header_address >= start && header_address < start + segment.p_memsz) {
            module->tables = (const uint8_t *)start;
            module->tables_size = segment.p_memsz;
            module->tables_address = segment.p_vaddr;
            module->header_address = header_address - segments->bias;
        }
    }
    return module->start < module->end;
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
    struct note build_id = find_note(segments, "GNU", NT_GNU_BUILD_ID);
    struct stat status = { 0 };
    if (build_id.size > 0 && build_id.size <= sizeof elf->record.build_id &&
        segments->read(build_id.address, elf->record.build_id, build_id.size)) {
        elf->record.build_id_size = build_id.size;
        if (build_id.address + build_id.size - elf->unwind.start <= SMALLEST_PAGE_BYTES)
            elf->loaded_build_id = (const void *)build_id.address;
    } else if (SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, elf->path->bytes, &status, 0) == 0) {
        elf->record.file_size = status.st_size;
        elf->record.modified_ns = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
    }
}

static bool read_elf(const struct dl_find_object *found, const struct link_map *map,
                     memory_reader *read, struct loaded_elf *elf)
{
    bool is_program = found->dlfo_link_map == _r_debug.r_map;
    struct segments segments =
        is_program ? program_segments() : (struct segments){ .bias = map->l_addr, .read = read };
    Elf64_Ehdr header = { 0 };
    if (!is_program && !segments_at((uintptr_t)found->dlfo_map_start, &header, &segments) &&
        !segments_at(map->l_addr, &header, &segments))
        return false;

    *elf = (struct loaded_elf){ .record.flags = is_program ? MODULE_IS_EXECUTABLE : 0 };
    if (!read_layout(&segments, (uintptr_t)found->dlfo_eh_frame, &elf->unwind))
        return false;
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

bool loaded_elf_read(const struct dl_find_object *found, struct loaded_elf *elf)
{
    return read_elf(found, found->dlfo_link_map, memory_read, elf);
}

bool loaded_elf_read_by_copies(const struct dl_find_object *found, const struct link_map *map,
                               struct loaded_elf *elf)
{
    return read_elf(found, map, memory_copy, elf);
}

bool loaded_elf_is_unchanged(const struct loaded_elf *elf, bool may_be_unmapped)
{
    const void *build_id = elf->loaded_build_id;
    uint8_t copy[sizeof elf->record.build_id];
    if (build_id && may_be_unmapped) {
        if (!memory_copy((uintptr_t)build_id, copy, elf->record.build_id_size))
            return false;
        build_id = copy;
    }
    return !build_id || memcmp(build_id, elf->record.build_id, elf->record.build_id_size) == 0;
}

/* The tables' segment begins with constants, which can be left out. .eh_frame lies on either side
 * of its header, which has its distance. */
static size_t offset_of_tables(const struct unwind_module *module)
{
    enum { RELATIVE_S32 = 0x1b, DISTANCE_OFFSET = 4 };
    size_t offset = module->header_address - module->tables_address;
    struct {
        uint8_t version;
        uint8_t encoding;
        int32_t distance;
    } header;
    if (!memory_copy((uintptr_t)module->tables + offset, &header, sizeof header) ||
        header.encoding != RELATIVE_S32)
        return 0;
    int64_t section = (int64_t)offset + DISTANCE_OFFSET + header.distance;
    return align_down(LESSER(offset, (size_t)GREATER(section, 0)), sizeof(uint64_t));
}

bool loaded_elf_copy_tables(const struct loaded_elf *elf, struct unwind_module *copy)
{
    static _Atomic size_t total_bytes;
    *copy = elf->unwind;
    if (!copy->tables)
        return true;
    size_t offset = offset_of_tables(copy);
    size_t size = copy->tables_size - offset;
    void *bytes = total_bytes + size <= COPIES_CAP_BYTES ? system_map_zeroes(size) : NULL;
    if (!bytes)
        return false;
    if (!memory_copy((uintptr_t)copy->tables + offset, bytes, size) ||
        !loaded_elf_is_unchanged(elf, true)) {
        system_unmap(bytes, size);
        return false;
    }
    total_bytes += align_up(size, SMALLEST_PAGE_BYTES);
    copy->tables = bytes;
    copy->tables_size = size;
    copy->tables_address += offset;
    return true;
}
