#include "tool/sources/kernel/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/spool/kernel.h"
#include "tool/formats/stack_copy.h"

#define VDSO_PATH "[vdso]"
#define DELETED_MARK " (deleted)"

static int root_of(struct live_files *files, pid_t thread)
{
    uint64_t space = proc_mount_namespace(thread);
    if (!space)
        return -1;
    uint64_t *known = word_map_at(&files->roots, space);
    char *root = memory_format("/proc/%d/root", thread);
    if (!*known)
        *known = (uint64_t)open(root, O_PATH | O_DIRECTORY | O_CLOEXEC) + 1;
    free(root);
    return (int)*known - 1;
}

/* The path may by now lead to another file, or lead there only from inside the process. Only the
 * inode is compared, for stacked file systems give mappings another device than files. */
char *live_files_locate(pid_t thread, const struct perf_mapping *record, const char *path,
                        struct stat *status)
{
    char *places[] = {
        memory_format("/proc/%d/root%s", thread, path),
        memory_copy_string(path),
        memory_format("/proc/%d/exe", thread),
        memory_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, thread, record->mapping.start,
                      record->mapping.end),
    };
    char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!found && stat(places[i], status) == 0 && S_ISREG(status->st_mode) &&
            status->st_ino == record->inode)
            found = places[i];
        else
            free(places[i]);
    }
    if (!found)
        *status = (struct stat){ 0 };
    return found;
}

static struct mapped_file *add_file(struct live_files *files, const char *path,
                                    struct elf_file *elf, int root)
{
    struct live_file *file = arena_allocate(&files->arena, sizeof *file);
    file->mapped.number = (uint32_t)VECTOR_PUSH(&files->files, file) + 1;
    file->mapped.path = arena_copy(&files->arena, path, strlen(path));
    file->elf = elf;
    file->root = root;
    return &file->mapped;
}

static struct mapped_file *open_file(struct live_files *files, pid_t thread, const char *path,
                                     const char *place)
{
    if (strcmp(path, VDSO_PATH) == 0) {
        struct cursor image = own_vdso();
        return add_file(files, path, elf_file_from_image(image.start, cursor_left(&image)), -1);
    }
    struct elf_file *elf = place ? elf_file_open(place) : NULL;
    /* Some runtimes keep their generated code in a file. */
    if (!elf && (place ? errno == ENOEXEC : perf_mapping_is_anonymous(path)))
        return NULL;
    return add_file(files, path, elf, root_of(files, thread));
}

struct mapped_file *live_files_get(struct live_files *files, pid_t thread,
                                   const struct perf_mapping *record)
{
    bool is_vdso = strcmp(record->path, VDSO_PATH) == 0;
    if (!is_vdso && (record->path[0] != '/' || record->inode == 0))
        return NULL;
    size_t length = strlen(record->path);
    if (length > strlen(DELETED_MARK) &&
        strcmp(record->path + length - strlen(DELETED_MARK), DELETED_MARK) == 0)
        length -= strlen(DELETED_MARK);
    char *path = memory_format("%.*s", (int)length, record->path);
    struct stat status = { 0 };
    char *place = is_vdso ? NULL : live_files_locate(thread, record, path, &status);
    const uint64_t identity[] = {
        hash_bytes(path, length), record->inode,         status.st_dev,
        status.st_size,           status.st_mtim.tv_sec, status.st_mtim.tv_nsec
    };
    uint64_t *known = word_map_at(&files->by_identity, hash_bytes(identity, sizeof identity));
    if (!*known && files->files.count + 1 < FRAME_MAX_MODULES)
        *known = (uintptr_t)open_file(files, thread, path, place);
    free(place);
    free(path);
    return (struct mapped_file *)(uintptr_t)*known;
}

/* A mapping starts at a page, and so perhaps a little before its segment. */
static uint64_t bias_of(const struct elf_file *elf, const struct mapping *mapping)
{
    GElf_Phdr segment;
    uint64_t offset_end = mapping->offset + (mapping->end - mapping->start);
    for (int i = 0; elf && gelf_getphdr(elf->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            segment.p_offset < offset_end && mapping->offset < segment.p_offset + segment.p_filesz)
            return mapping->start - mapping->offset + segment.p_offset - segment.p_vaddr;
    }
    return mapping->start - mapping->offset;
}

const struct unwind_module *live_files_module(struct live_files *files,
                                              const struct mapping *mapping)
{
    struct live_file *file = live_file_of(mapping);
    const uint64_t identity[] = { mapping->start, mapping->end, mapping->offset,
                                  file->mapped.number };
    uint64_t *known = word_map_at(&files->modules, hash_bytes(identity, sizeof identity));
    if (*known)
        return (const struct unwind_module *)(uintptr_t)*known;
    if (!file->tables.number && file->elf)
        stack_copy_find_tables(file->elf, &files->arena, &file->tables);
    file->tables.number = file->mapped.number;
    struct unwind_module *module = arena_allocate(&files->arena, sizeof *module);
    *module = file->tables;
    module->start = mapping->start;
    module->end = mapping->end;
    module->bias = bias_of(file->elf, mapping);
    *known = (uintptr_t)module;
    return module;
}

static void add_descriptor(struct buffer *record, int descriptor)
{
    if (descriptor >= 0)
        buffer_format(record, "/proc/%d/fd/%d", getpid(), descriptor);
    buffer_add_byte(record, 0);
}

static void identify(const struct elf_file *elf, struct module_record *module)
{
    /* No file has this size, so whatever is at the path now is not taken for the one that ran. */
    module->file_size = elf ? (int64_t)cursor_left(&elf->contents) : -1;
    module->modified_ns = elf ? elf->modified_ns : 0;
    if (elf && elf->build_id.size > 0 && elf->build_id.size <= sizeof module->build_id) {
        module->build_id_size = (uint16_t)elf->build_id.size;
        memcpy(module->build_id, elf->build_id.bytes, elf->build_id.size);
    }
}

void live_files_describe(struct live_files *files, const struct mapping *mapping,
                         bool is_executable, struct spool_writer *writer)
{
    const struct live_file *file = live_file_of(mapping);
    const struct elf_file *elf = file->elf;
    struct module_record module = {
        .number = file->mapped.number,
        .flags = is_executable ? MODULE_IS_EXECUTABLE : 0,
        .start = mapping->start,
        .end = mapping->end,
        .bias = live_files_module(files, mapping)->bias,
    };
    identify(elf, &module);
    struct buffer rest = { 0 };
    buffer_add(&rest, file->mapped.path, strlen(file->mapped.path) + 1);
    if (elf && !elf->path)
        buffer_add(&rest, elf->contents.start, cursor_left(&elf->contents));
    writer_add(writer, RECORD_MODULE, &module, sizeof module, rest.bytes, rest.size);
    if (elf && elf->path) {
        add_descriptor(&rest, elf->descriptor);
        add_descriptor(&rest, file->root);
        writer_add(writer, RECORD_KERNEL_FILE, &module.number, sizeof module.number, rest.bytes,
                   rest.size);
    }
    buffer_free(&rest);
}

void live_files_free(struct live_files *files)
{
    VECTOR_EACH(&files->files, file) {
        if ((*file)->elf)
            (*file)->elf->descriptor = -1; /* it stays open for finalize */
        elf_file_close((*file)->elf);
    }
    VECTOR_FREE(&files->files);
    arena_free(&files->arena);
    word_map_free(&files->by_identity);
    word_map_free(&files->modules);
    word_map_free(&files->roots);
}
