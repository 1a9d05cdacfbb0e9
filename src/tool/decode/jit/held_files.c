#include "tool/decode/jit/held_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tool/util/memory.h"

/* Leaves room under the usual limit of 1,024 descriptors. Further files go by their paths. */
enum { MAX_HELD_FILES = 400 };

static char *link_path(const char *folder, uint64_t device, uint64_t inode)
{
    return memory_format("%s/jit-file-%" PRIx64 "-%" PRIx64, folder, device, inode);
}

void jit_hold_file(const char *folder, int descriptor)
{
    static size_t count;
    struct stat status;
    bool is_held = count < MAX_HELD_FILES && fstat(descriptor, &status) == 0;
    if (is_held && S_ISREG(status.st_mode)) {
        char *link = link_path(folder, status.st_dev, status.st_ino);
        char *target = memory_format("/proc/%d/fd/%d", getpid(), descriptor);
        is_held = symlink(target, link) == 0;
        free(target);
        free(link);
    } else {
        is_held = false;
    }
    count += is_held;
    if (!is_held)
        close(descriptor);
}

/* The link outlives a recorder that was killed, and may then lead to anything. */
int jit_open_held_file(const char *folder, uint64_t device, uint64_t inode)
{
    char *link = link_path(folder, device, inode);
    struct stat status;
    bool is_same = stat(link, &status) == 0 && status.st_dev == device && status.st_ino == inode;
    int descriptor = is_same ? open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    free(link);
    return descriptor;
}
