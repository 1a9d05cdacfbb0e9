#include "tool/decode/held_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tool/util/memory.h"

/* Leaves room under the usual limit of 1,024 descriptors. Further files go by their paths. */
enum { MAX_HELD_FILES = 400 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct held_file {
    uint64_t device;
    uint64_t inode;
    int descriptor;
} files[MAX_HELD_FILES];
static _Atomic size_t file_count;

static char *link_path(const char *folder, uint64_t device, uint64_t inode)
{
    return memory_format("%s/held-file-%" PRIx64 "-%" PRIx64, folder, device, inode);
}

/* NULL unless this process holds the file. */
static char *descriptor_path(uint64_t device, uint64_t inode)
{
    for (const struct held_file *file = files; file < files + file_count; file++) {
        if (file->device == device && file->inode == inode)
            return memory_format("/proc/%d/fd/%d", getpid(), file->descriptor);
    }
    return NULL;
}

void held_files_add(const char *folder, int descriptor)
{
    struct stat status;
    char *target = NULL;
    pthread_mutex_lock(&mutex);
    if (file_count < MAX_HELD_FILES && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
        !(target = descriptor_path(status.st_dev, status.st_ino))) {
        files[file_count] = (struct held_file){ status.st_dev, status.st_ino, descriptor };
        file_count++;
        char *link = link_path(folder, status.st_dev, status.st_ino);
        target = descriptor_path(status.st_dev, status.st_ino);
        (void)!symlink(target, link);
        free(link);
    } else {
        close(descriptor);
    }
    pthread_mutex_unlock(&mutex);
    free(target);
}

/* The link outlives a recorder that was killed, and may then lead to anything. */
int held_files_open(const char *folder, uint64_t device, uint64_t inode)
{
    char *path = descriptor_path(device, inode);
    path = path ? path : link_path(folder, device, inode);
    struct stat status;
    bool is_same = stat(path, &status) == 0 && status.st_dev == device && status.st_ino == inode;
    int descriptor = is_same ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    free(path);
    return descriptor;
}
