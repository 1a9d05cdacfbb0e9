#include "tool/decode/held_files.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/system_path.h"
#include "common/spool/recording.h"
#include "tool/util/file.h"
#include "tool/util/memory.h"
#include "tool/util/word_map.h"

enum { LARGEST_COPY_BYTES = 8 << 20, ALL_COPIES_BYTES = 128 << 20 };

struct file_version {
    uint64_t device;
    uint64_t inode;
    int64_t modified_ns; /* of a copy; 0 for the file itself */
};

struct held_file {
    struct file_version version;
    int descriptor;
    uint64_t bytes;
    bool is_recent;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct word_map files; /* pointers, by the hash of a file_version */
static size_t added_count;    /* since the last release */
static uint64_t held_bytes;
static uint64_t copied_bytes;

static int64_t modified_ns_of(const struct stat *status)
{
    return status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec;
}

static char *link_path(const char *folder, struct file_version version)
{
    return memory_format("%s/held-file-%" PRIx64 "-%" PRIx64 "-%" PRIx64, folder, version.device,
                         version.inode, (uint64_t)version.modified_ns);
}

static char *descriptor_path(int descriptor)
{
    return memory_format("/proc/%d/fd/%d", getpid(), descriptor);
}

static uint64_t key_of(struct file_version version)
{
    return hash_bytes(&version, sizeof version);
}

static struct held_file *find_file(struct file_version version)
{
    const uint64_t *file = word_map_find(&files, key_of(version));
    return file ? (struct held_file *)(uintptr_t)*file : NULL;
}

static uint64_t *byte_count_of(struct file_version version)
{
    return version.modified_ns ? &copied_bytes : &held_bytes;
}

static void keep(const char *folder, struct file_version version, int descriptor, uint64_t bytes)
{
    struct held_file *file = memory_allocate(1, sizeof *file);
    *file = (struct held_file){ version, descriptor, bytes, .is_recent = true };
    *word_map_at(&files, key_of(version)) = (uintptr_t)file;
    *byte_count_of(version) += bytes;
    added_count++;
    char *link = link_path(folder, version);
    char *target = descriptor_path(descriptor);
    /* Where the folder has been deleted, anyone may have put a link. */
    int directory = recording_open_file(folder, ".", O_PATH);
    (void)!symlinkat(target, directory, file_base_name(link));
    close(directory);
    free(target);
    free(link);
}

/* Most descriptors stay free for the rest of chiri. The program has been started by now, and does
 * not inherit the higher limit. */
static bool has_spare_descriptor(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || files.entries.count < limit.rlim_cur / 4)
        return true;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0 && files.entries.count < limit.rlim_cur / 4;
}

/* A file that is held keeps its space when the program deletes it, and must not fill the disk. */
static bool has_spare_space(int descriptor, const struct stat *status)
{
    struct statvfs disk;
    return fstatvfs(descriptor, &disk) != 0 || disk.f_blocks == 0 || (disk.f_flag & ST_RDONLY) ||
           held_bytes + (uint64_t)status->st_size <= disk.f_bavail * disk.f_frsize / 2;
}

/* A descriptor of a copy in memory, with the file's time; or -1. */
static int copy_binary(int descriptor, const struct stat *status)
{
    char *link = descriptor_path(descriptor);
    char path[PATH_MAX] = "";
    bool is_wanted = readlink(link, path, sizeof path - 1) > 0 && !system_path_is_packaged(path);
    int file = is_wanted ? open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    free(link);
    if (file < 0)
        return -1;
    char magic[SELFMAG];
    bool is_elf = pread(file, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
    int copy = is_elf ? memfd_create("chiri-held", MFD_CLOEXEC) : -1;
    struct stat after;
    if (copy >= 0 &&
        (sendfile(copy, file, NULL, (size_t)status->st_size) != status->st_size ||
         fstat(file, &after) != 0 || modified_ns_of(&after) != modified_ns_of(status) ||
         futimens(copy, (struct timespec[]){ status->st_atim, status->st_mtim }) != 0)) {
        close(copy);
        copy = -1;
    }
    close(file);
    return copy;
}

static void keep_copy(const char *folder, int descriptor, const struct stat *status)
{
    struct file_version version = { status->st_dev, status->st_ino, modified_ns_of(status) };
    if (status->st_size > LARGEST_COPY_BYTES || copied_bytes >= ALL_COPIES_BYTES ||
        find_file(version) || !has_spare_descriptor())
        return;
    int copy = copy_binary(descriptor, status);
    if (copy >= 0)
        keep(folder, version, copy, (uint64_t)status->st_size);
}

void held_files_add(const char *folder, int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
        close(descriptor);
        return;
    }
    struct file_version version = { status.st_dev, status.st_ino };
    pthread_mutex_lock(&mutex);
    bool is_kept =
        !find_file(version) && has_spare_descriptor() && has_spare_space(descriptor, &status);
    if (is_kept)
        keep(folder, version, descriptor, (uint64_t)status.st_size);
    keep_copy(folder, descriptor, &status);
    pthread_mutex_unlock(&mutex);
    if (!is_kept)
        close(descriptor);
}

/* A link outlives a recorder that was killed, and may then lead to anything. */
static char *find_path(const char *folder, struct file_version version, bool is_use)
{
    pthread_mutex_lock(&mutex);
    struct held_file *file = find_file(version);
    char *path = file ? descriptor_path(file->descriptor) : link_path(folder, version);
    if (file && is_use)
        file->is_recent = true;
    pthread_mutex_unlock(&mutex);
    struct stat status;
    if (stat(path, &status) == 0 &&
        (version.modified_ns ? modified_ns_of(&status) == version.modified_ns
                             : status.st_dev == version.device && status.st_ino == version.inode))
        return path;
    free(path);
    return NULL;
}

int held_files_open(const char *folder, uint64_t device, uint64_t inode)
{
    char *path = find_path(folder, (struct file_version){ device, inode }, true);
    int descriptor = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    free(path);
    return descriptor;
}

char *held_files_find_binary(const char *folder, uint64_t device, uint64_t inode,
                             int64_t modified_ns)
{
    char *copy = find_path(folder, (struct file_version){ device, inode, modified_ns }, false);
    return copy ? copy : find_path(folder, (struct file_version){ device, inode }, false);
}

static void note_mapped(void *inodes, const struct perf_mapping *mapping)
{
    word_map_at(inodes, mapping->inode);
}

static void release(const char *folder, struct held_file *file)
{
    char *link = link_path(folder, file->version);
    int directory = recording_open_file(folder, ".", O_PATH);
    unlinkat(directory, file_base_name(link), 0);
    close(directory);
    free(link);
    close(file->descriptor);
    *byte_count_of(file->version) -= file->bytes;
    word_map_remove(&files, key_of(file->version));
    free(file);
}

bool held_files_release_unused(const char *folder, const thread_list *processes)
{
    enum { LEAST_ADDED = 8 };
    pthread_mutex_lock(&mutex);
    size_t count = files.entries.count;
    if (added_count >= LEAST_ADDED) {
        added_count = 0;
        struct word_map is_mapped = { 0 }; /* by inode */
        VECTOR_EACH(processes, pid)
            proc_each_mapping(*pid, note_mapped, &is_mapped);
        for (size_t i = count; i-- > 0;) {
            struct held_file *file = (struct held_file *)(uintptr_t)files.entries.items[i].value;
            if (file->is_recent || word_map_find(&is_mapped, file->version.inode))
                file->is_recent = false;
            else
                release(folder, file);
        }
        word_map_free(&is_mapped);
    }
    bool has_released = files.entries.count < count;
    pthread_mutex_unlock(&mutex);
    return has_released;
}
