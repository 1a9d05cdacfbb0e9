#include "tool/sources/callgrind/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tool/decode/folder.h"
#include "tool/sources/kernel/events.h"
#include "tool/util/buffer.h"

#define LIBRARIES_VARIABLE "VALGRIND_LIB"
#define SHARED_SUFFIX ".files"

static char *make_outer_folder(const char *recording)
{
    static const char *const places[] = { "/var/tmp/", "/dev/shm/" };
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        char *folder = memory_format("%s" FOLDER_COUNTS_PREFIX "XXXXXX", places[i]);
        if (strncmp(recording, places[i], strlen(places[i])) != 0 && mkdtemp(folder)) {
            char *link = memory_format("%s/" FOLDER_COUNTS_LINK, recording);
            (void)!symlink(folder, link);
            free(link);
            return folder;
        }
        free(folder);
    }
    return NULL;
}

/* Or a process that has given up root could leave a link there for root's Valgrind to write to. */
static bool are_links_protected(void)
{
    return kernel_setting("/proc/sys/fs/protected_symlinks", 0) &&
           kernel_setting("/proc/sys/fs/protected_hardlinks", 0);
}

/* Valgrind names that folder only in its debugging output. NULL if it does not. */
static char *find_libraries(const char *valgrind)
{
    static const char label[] = "VG_(libdir) = ";
    char *const words[] = { "valgrind", "--command-line-only=yes", "-d", "--version", NULL };
    int output = memfd_create("valgrind-output", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    pid_t pid;
    if (output >= 0 && posix_spawn(&pid, valgrind, &actions, NULL, words, environ) == 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    posix_spawn_file_actions_destroy(&actions);
    char text[16 * 1024] = "";
    const char *found = pread(output, text, sizeof text - 1, 0) > 0 ? strstr(text, label) : NULL;
    close(output);
    if (!found || found[strlen(label)] != '/')
        return NULL;
    found += strlen(label);
    return memory_format("%.*s", (int)strcspn(found, "\n"), found);
}

static void share(struct workspace *workspace, struct run *run, const char *valgrind)
{
    uint64_t random[2] = { 0 };
    char *libraries = getentropy(random, sizeof random) == 0 ? find_libraries(valgrind) : NULL;
    char *link =
        memory_format("%s/%016" PRIx64 "%016" PRIx64, workspace->outer, random[0], random[1]);
    char *folder = memory_format("%s" SHARED_SUFFIX, link);
    workspace->is_shared = libraries && symlink(libraries, link) == 0 && mkdir(folder, 0) == 0 &&
                           chmod(folder, S_ISVTX | 0733) == 0 && chmod(workspace->outer, 0711) == 0;
    if (workspace->is_shared) {
        environment_set(&run->environment, LIBRARIES_VARIABLE, link);
        free(workspace->folder);
        workspace->folder = memory_copy_string(folder);
    }
    free(folder);
    free(link);
    free(libraries);
}

void workspace_open(struct workspace *workspace, struct run *run, const char *valgrind)
{
    *workspace = (struct workspace){ .outer = make_outer_folder(run->folder) };
    workspace->folder = memory_copy_string(workspace->outer ? workspace->outer : run->folder);
    if (workspace->outer && geteuid() == 0 && are_links_protected())
        share(workspace, run, valgrind);
}

void workspace_close(struct workspace *workspace)
{
    if (workspace->outer)
        folder_remove_counts(workspace->outer);
    free(workspace->outer);
    free(workspace->folder);
}

/* Valgrind expands % in a file's name. */
char *workspace_option(const struct workspace *workspace, const char *option, const char *prefix)
{
    struct buffer text = { 0 };
    buffer_format(&text, "--%s=", option);
    if (workspace->is_shared)
        buffer_add_string(&text, "/%q{" LIBRARIES_VARIABLE "}" SHARED_SUFFIX);
    for (const char *next = workspace->folder; !workspace->is_shared && *next; next++)
        buffer_format(&text, *next == '%' ? "%%%c" : "%c", *next);
    buffer_format(&text, "/%s%%p", prefix);
    return text.bytes;
}

/* The folder is sticky, so no other user can replace a file that is root's. */
void workspace_share_file(const struct workspace *workspace, int directory, const char *name)
{
    struct stat status;
    if (workspace->is_shared && fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(status.st_mode) && status.st_uid == 0 && status.st_nlink == 1 &&
        !(status.st_mode & S_IWOTH))
        fchmodat(directory, name, 0622, 0);
}
