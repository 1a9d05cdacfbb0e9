#include "tool/disasm/source_file.h"

#include <string.h>
#include <sys/stat.h>

#include "tool/util/file.h"

enum { LARGEST_SOURCE = 64 * 1024 * 1024 };

bool source_file_read(const char *path, struct buffer *text)
{
    /* The files of /proc claim to be empty, and reading some of them never ends. */
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size == 0 || status.st_size > LARGEST_SOURCE)
        return false;
    struct error ignored;
    return file_read(path, LARGEST_SOURCE, text, &ignored);
}
