#include "tool/util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_BYTES = 64 * 1024 };

static bool read_all(int descriptor, const char *name, size_t limit_bytes, struct buffer *contents,
                     struct error *error)
{
    struct stat status;
    size_t expected =
        fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
    for (size_t total = 0; expected <= limit_bytes && total <= limit_bytes;) {
        size_t wanted = total < expected ? expected - total + READ_BYTES : READ_BYTES;
        ssize_t count =
            TEMP_FAILURE_RETRY(read(descriptor, buffer_reserve(contents, wanted), wanted));
        if (count < 0)
            return error_set(error, "cannot read %s: %s", name, strerror(errno));
        buffer_resize(contents, contents->size + count);
        if (count == 0)
            return true;
        total += count;
    }
    return error_set(error, "%s is larger than the limit of %zu MiB", name, limit_bytes >> 20);
}

bool file_read(const char *path, size_t limit_bytes, struct buffer *contents, struct error *error)
{
    if (strcmp(path, "-") == 0)
        return read_all(STDIN_FILENO, "standard input", limit_bytes, contents, error);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_set(error, "cannot open %s: %s", path, strerror(errno));
    bool done = read_all(descriptor, path, limit_bytes, contents, error);
    close(descriptor);
    return done;
}

/* Closes the descriptor either way, and leaves the cause of a failure in errno. */
static bool write_and_close(int descriptor, const char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t count = TEMP_FAILURE_RETRY(write(descriptor, bytes, size));
        if (count < 0) {
            int cause = errno;
            close(descriptor);
            errno = cause;
            return false;
        }
        bytes += count;
        size -= count;
    }
    return close(descriptor) == 0;
}

static bool is_stream(const char *path)
{
    struct stat status;
    if (strcmp(path, "/dev/stdout") == 0 || strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0)
        return true;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

static bool cannot_write(const char *path, struct error *error)
{
    return error_set(error, "cannot write %s: %s; choose another place with -o", path,
                     strerror(errno));
}

/* Sets `temporary`, which the caller frees, also on failure. */
static int create_beside(const char *path, char **temporary)
{
    char *folder = file_folder(path);
    *temporary = memory_format("%s/.chiri-XXXXXX", folder);
    free(folder);
    return mkostemp(*temporary, O_CLOEXEC);
}

/* A second link keeps `path` in place until the new file takes its name. */
static bool keep_old(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    char *old = memory_format("%s.old", path);
    unlink(old);
    bool kept = link(path, old) == 0 || rename(path, old) == 0 || errno == ENOENT;
    free(old);
    return kept;
}

unsigned file_readers(const char *path)
{
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return 0;
    if (status.st_mode & S_IROTH)
        return FILE_FOR_GROUP | FILE_FOR_OTHERS;
    return (status.st_mode & S_IRGRP) && status.st_gid == getegid() ? FILE_FOR_GROUP : 0;
}

static mode_t mode_of(unsigned flags)
{
    return S_IRUSR | S_IWUSR | (flags & FILE_FOR_GROUP ? S_IRGRP : 0) |
           (flags & FILE_FOR_OTHERS ? S_IROTH : 0);
}

void file_restrict_standard_output(unsigned flags)
{
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0 &&
        status.st_uid == geteuid())
        fchmod(STDOUT_FILENO, status.st_mode & mode_of(flags));
}

bool file_write(const char *path, const void *bytes, size_t size, unsigned flags,
                struct error *error)
{
    if (is_stream(path)) {
        int stream = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
        return (stream >= 0 && write_and_close(stream, bytes, size)) || cannot_write(path, error);
    }
    char *temporary;
    int descriptor = create_beside(path, &temporary);
    if (descriptor >= 0 && (flags & (FILE_FOR_GROUP | FILE_FOR_OTHERS))) {
        mode_t mask = umask(0);
        umask(mask);
        fchmod(descriptor, mode_of(flags) & ~mask);
    }
    bool done = descriptor >= 0 && write_and_close(descriptor, bytes, size) &&
                (!(flags & FILE_KEEP_OLD) || keep_old(path)) && rename(temporary, path) == 0;
    if (!done)
        cannot_write(path, error);
    if (!done && descriptor >= 0)
        unlink(temporary);
    free(temporary);
    return done;
}

bool file_check_writable(const char *path, struct error *error)
{
    struct stat status;
    if (is_stream(path))
        return access(path, W_OK) == 0 || cannot_write(path, error);
    errno = ENOENT;
    if (!*path || (stat(path, &status) != 0 && errno != ENOENT))
        return cannot_write(path, error);
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return error_set(error, "cannot write %s: it is a folder; give -o a file name", path);
    char *temporary;
    int descriptor = create_beside(path, &temporary);
    if (descriptor >= 0) {
        close(descriptor);
        unlink(temporary);
    } else {
        cannot_write(path, error);
    }
    free(temporary);
    return descriptor >= 0;
}

char *file_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return memory_copy_string(".");
    return memory_format("%.*s", slash == path ? 1 : (int)(slash - path), path);
}

char *file_absolute_path(const char *path)
{
    char *folder = file_folder(path);
    char *resolved = realpath(folder, NULL);
    free(folder);
    if (!resolved)
        return memory_copy_string(path);
    char *absolute = memory_format("%s/%s", resolved[1] ? resolved : "", file_base_name(path));
    free(resolved);
    return absolute;
}

const char *file_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
