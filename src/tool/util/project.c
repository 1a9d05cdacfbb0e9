#include "tool/util/project.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tool/util/file.h"

/* What follows `folder` and its slash in `path`, or NULL. */
static const char *beneath(const char *folder, const char *path)
{
    size_t length = folder[1] ? strlen(folder) : 0;
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

static bool is_visible(const char *relative)
{
    return relative && *relative != '.' && !strstr(relative, "/.");
}

/* Such a folder holds many projects, and much that belongs to none. */
static bool is_general(const char *folder)
{
    const char *variable = getenv("HOME");
    char *home = variable ? realpath(variable, NULL) : NULL;
    struct stat status;
    bool is_general = !folder[1] ||
                      (home && (strcmp(folder, home) == 0 || beneath(folder, home))) ||
                      stat(folder, &status) != 0 || (status.st_mode & S_ISVTX);
    free(home);
    return is_general;
}

/* The top of the checkout that `folder` is in, or NULL. The caller frees it. */
static char *checkout_of(const char *folder)
{
    char *top = memory_copy_string(folder);
    while (!is_general(top)) {
        char *mark = memory_format("%s/.git", top);
        bool is_top = access(mark, F_OK) == 0;
        free(mark);
        if (is_top)
            return top;
        char *parent = file_folder(top);
        free(top);
        top = parent;
    }
    free(top);
    return NULL;
}

bool project_folder_holds(const char *folder, const char *real_path)
{
    char *real = realpath(folder, NULL);
    bool holds = real && is_visible(beneath(real, real_path));
    free(real);
    return holds;
}

bool project_holds(const char *folder, const char *real_path)
{
    char *real = realpath(folder, NULL);
    if (!real)
        return false;
    char *checkout = checkout_of(real);
    const char *relative = beneath(real, real_path);
    bool holds = (is_visible(relative) && (!strchr(relative, '/') || !is_general(real))) ||
                 (checkout && is_visible(beneath(checkout, real_path)));
    free(checkout);
    free(real);
    return holds;
}
