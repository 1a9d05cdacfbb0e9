#include "agent/runtime/loaded_elf.h"

#include <fcntl.h>
#include <sys/auxv.h>

#include "agent/runtime/lines.h"
#include "agent/runtime/memory.h"
#include "agent/runtime/module_file.h"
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

static bool starts_with(const char *path, const char *prefix)
{
    return strncmp(path, prefix, strlen(prefix)) == 0;
}

static struct name *intern_path(const char *path)
{
    static const char deleted[] = " (deleted)";
    size_t size = strlen(path);
    if (size > strlen(deleted) && strcmp(path + size - strlen(deleted), deleted) == 0)
        size -= strlen(deleted);
    return names_intern_in(NAMES_OF_FILES, path, size);
}

/* The loader keeps a name as it was given, which may be a descriptor's, or relative to a folder
 * that the program has since left; and it has none for the program. */
__attribute__((noinline)) static void find_file(const struct link_map *map, struct loaded_elf *elf)
{
    static const char program_link[] = "/proc/self/exe";
    const char *name = map->l_name;
    bool is_descriptor = starts_with(name, "/proc/") || starts_with(name, "/dev/fd/");
    const char *link = is_descriptor ? name : NULL;
    char buffer[PATH_MAX] = "";
    struct mapping mapping = { 0 };
    /* AT_BASE is 0 when the loader itself was run. */
    if (!name[0] && getauxval(AT_BASE) &&
        SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, program_link, buffer, sizeof buffer - 1) > 0) {
        name = buffer;
        link = program_link;
    } else if (name[0] != '/' || is_descriptor) {
        /* The mapping of its data, since its code may have been moved to huge pages. */
        if (lines_find_mapping((uintptr_t)map->l_ld, buffer, sizeof buffer, &mapping) &&
            mapping.path[0] == '/')
            name = mapping.path;
        else if (!name[0])
            name = (const char *)getauxval(AT_EXECFN);
    }
    elf->path = intern_path(name);
    if (elf->path)
        module_file_hold(link ? link : elf->path->bytes, link ? mapping.inode : 0, &elf->record);
}

static void read_build_id(const struct segments *segments, struct loaded_elf *elf)
{
    struct note build_id = find_note(segments, "GNU", NT_GNU_BUILD_ID);
    if (build_id.size == 0 || build_id.size > sizeof elf->record.build_id ||
        !segments->read(build_id.address, elf->record.build_id, build_id.size))
        return;
    elf->record.build_id_size = build_id.size;
    if (build_id.address + build_id.size - elf->unwind.start <= SMALLEST_PAGE_BYTES)
        elf->loaded_build_id = (const void *)build_id.address;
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

    if (elf->unwind.start == getauxval(AT_SYSINFO_EHDR)) {
        elf->image_size = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
        elf->path = names_intern_in(NAMES_OF_FILES, "[vdso]", strlen("[vdso]"));
    } else {
        find_file(map, elf);
    }
    read_build_id(&segments, elf);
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

void loaded_elf_widen(struct dl_find_object *found)
{
    struct segments segments = program_segments();
    Elf64_Phdr segment;
    for (size_t i = 0;
         found->dlfo_link_map == _r_debug.r_map && read_segment(&segments, i, &segment); i++) {
        char *start = (char *)(segments.bias + segment.p_vaddr);
        if (segment.p_type != PT_LOAD)
            continue;
        found->dlfo_map_start = LESSER((char *)found->dlfo_map_start, start);
        found->dlfo_map_end = GREATER((char *)found->dlfo_map_end, start + segment.p_memsz);
    }
}
