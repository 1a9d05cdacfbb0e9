#include "tool/process/live_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tool/process/proc.h"

#define VDSO_PATH "[vdso]"
#define DELETED_MARK " (deleted)"

static int root_of(struct mapped_files *files, pid_t thread)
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

static bool has_inode(const char *place, uint64_t inode, struct stat *status)
{
    return stat(place, status) == 0 && S_ISREG(status->st_mode) && status->st_ino == inode;
}

/* A library that was loaded from a memfd or a deleted file is mostly still open. */
static char *find_among_descriptors(pid_t thread, const struct perf_mapping *record,
                                    struct stat *status)
{
    char *folder = memory_format("/proc/%d/fd", thread);
    DIR *directory = opendir(folder);
    char *found = NULL;
    for (struct dirent *entry; directory && !found && (entry = readdir(directory));) {
        char *place = memory_format("%s/%s", folder, entry->d_name);
        char target[PATH_MAX] = "";
        if (readlink(place, target, sizeof target - 1) > 0 &&
            strncmp(target, record->path, strlen(record->path)) == 0 &&
            has_inode(place, record->inode, status))
            found = place;
        else
            free(place);
    }
    if (directory)
        closedir(directory);
    free(folder);
    return found;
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
        if (!found && has_inode(places[i], record->inode, status))
            found = places[i];
        else
            free(places[i]);
    }
    found = found ? found : find_among_descriptors(thread, record, status);
    if (!found)
        *status = (struct stat){ 0 };
    return found;
}

static struct mapped_file *add_file(struct mapped_files *files, const char *path,
                                    struct elf_file *elf, int root)
{
    struct mapped_file *file = mapped_files_add(files, path);
    file->is_open = true;
    file->elf = elf;
    file->root = root;
    return file;
}

static struct mapped_file *open_file(struct mapped_files *files, pid_t thread, const char *path,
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

struct mapped_file *live_files_get(struct mapped_files *files, pid_t thread,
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
