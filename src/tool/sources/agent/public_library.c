#include "tool/sources/agent/public_library.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/hash.h"
#include "tool/decode/folder.h"
#include "tool/util/file.h"

enum { PUBLIC_MODE = 0755 };

/* A link to the command, which the agent looks for beside itself. */
#define COMMAND_LINK "chiri"

static bool has_mode(const char *path, mode_t bits)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & bits) == bits;
}

static bool is_public(const char *library)
{
    char *path = realpath(library, NULL);
    bool is_open = path && has_mode(path, S_IRGRP | S_IROTH);
    for (char *slash; is_open && (slash = strrchr(path, '/')) != path;) {
        *slash = '\0';
        is_open = has_mode(path, S_IXGRP | S_IXOTH);
    }
    free(path);
    return is_open;
}

/* Root will run code from it, so it must not be one that another user has made. */
static bool make_folder(const char *path)
{
    mode_t mask = umask(0);
    mkdir(path, PUBLIC_MODE);
    umask(mask);
    struct stat status;
    struct statvfs disk;
    return lstat(path, &status) == 0 && status.st_mode == (S_IFDIR | PUBLIC_MODE) &&
           status.st_uid == 0 && statvfs(path, &disk) == 0 && !(disk.f_flag & ST_NOEXEC);
}

static void remove_stale_copies(const char *place)
{
    DIR *directory = opendir(place);
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        char *link = memory_format("%s/%s/" COMMAND_LINK, place, entry->d_name);
        struct stat status;
        if (entry->d_name[0] != '.' && lstat(link, &status) == 0 && stat(link, &status) != 0) {
            *strrchr(link, '/') = '\0';
            folder_remove(link);
        }
        free(link);
    }
    closedir(directory);
}

/* In one step: other processes may be loading the last copy. */
static bool replace_file(const char *path, int original, const struct stat *status)
{
    char *temporary = memory_format("%s.XXXXXX", path);
    int copy = mkostemp(temporary, O_CLOEXEC);
    bool is_copied =
        copy >= 0 &&
        sendfile(copy, original, &(off_t){ 0 }, (size_t)status->st_size) == status->st_size &&
        fchmod(copy, PUBLIC_MODE) == 0 &&
        futimens(copy, (struct timespec[]){ status->st_atim, status->st_mtim }) == 0 &&
        fsync(copy) == 0 && rename(temporary, path) == 0;
    if (copy >= 0 && !is_copied)
        unlink(temporary);
    close(copy);
    free(temporary);
    return is_copied;
}

static bool update_file(const char *path, const char *library)
{
    int original = open(library, O_RDONLY | O_CLOEXEC);
    struct stat wanted;
    struct stat found;
    struct rlimit limit;
    bool is_current =
        fstat(original, &wanted) == 0 &&
        ((stat(path, &found) == 0 && found.st_size == wanted.st_size &&
          memcmp(&found.st_mtim, &wanted.st_mtim, sizeof found.st_mtim) == 0) ||
         (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= (rlim_t)wanted.st_size &&
          replace_file(path, original, &wanted)));
    close(original);
    return is_current;
}

static char *copy_to(const char *place, const char *library, const char *command)
{
    char *folder = memory_format("%s/%016" PRIx64, place, hash_bytes(command, strlen(command)));
    char *link = memory_format("%s/" COMMAND_LINK, folder);
    char *copy = memory_format("%s/%s", folder, file_base_name(library));
    bool has_folder = make_folder(place) && make_folder(folder);
    if (has_folder && symlink(command, link) == 0)
        remove_stale_copies(place);
    if (!has_folder || !update_file(copy, library)) {
        free(copy);
        copy = NULL;
    }
    free(link);
    free(folder);
    return copy;
}

char *public_library_copy(const char *library)
{
    /* The first is not one that programs empty, or replace in a mount namespace. */
    static const char *const places[] = { "/var/cache/chiri-libraries", "/var/tmp/chiri-libraries",
                                          "/dev/shm/chiri-libraries" };
    char *command = geteuid() == 0 && !is_public(library) ? realpath("/proc/self/exe", NULL) : NULL;
    char *copy = NULL;
    for (size_t i = 0; command && !copy && i < COUNT_OF(places); i++)
        copy = copy_to(places[i], library, command);
    free(command);
    return copy;
}
