/* Async-signal-safe. */
#ifndef COMMON_BASE_SYSTEM_PATH_H
#define COMMON_BASE_SYSTEM_PATH_H

#include <stdbool.h>
#include <string.h>

/* Whether the file is where only the system's package manager puts and replaces files. */
static inline bool system_path_is_packaged(const char *path)
{
    return (strncmp(path, "/usr/", strlen("/usr/")) == 0 &&
            strncmp(path, "/usr/local/", strlen("/usr/local/")) != 0) ||
           strncmp(path, "/lib", strlen("/lib")) == 0 ||
           strncmp(path, "/bin/", strlen("/bin/")) == 0 ||
           strncmp(path, "/sbin/", strlen("/sbin/")) == 0;
}

#endif
