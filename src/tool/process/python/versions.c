#include "tool/process/python/versions.h"

#include <stdio.h>

struct python_text python_version_text(uint32_t version)
{
    enum { ALPHA = 0xa, BETA = 0xb, FINAL = 0xf };
    struct python_text result = { "3.9 or older" };
    if (!version)
        return result;
    unsigned level = version >> 4 & 0xf;
    int size = sprintf(result.text, "%u.%u", version >> 24, python_minor_version(version));
    if (level)
        size += sprintf(result.text + size, ".%u", version >> 8 & UINT8_MAX);
    const char *stage = level == ALPHA ? "a" : level == BETA ? "b" : "rc";
    if (level && level != FINAL)
        sprintf(result.text + size, "%s%u", stage, version & 0xf);
    return result;
}

struct python_text python_support_text(uint32_t support, uint32_t version)
{
    struct python_text result;
    const char *build = support == PYTHON_FREE_THREADED ? "free-threaded"
                        : support == PYTHON_DEBUG_BUILD ? "debug"
                                                        : "modified";
    if (support == PYTHON_UNKNOWN_VERSION)
        snprintf(result.text, sizeof result.text,
                 "chiri does not know the layout of Python %s, so there are only native frames; "
                 "use a release of Python 3.10 to 3.14",
                 python_version_text(version).text);
    else
        snprintf(result.text, sizeof result.text,
                 "chiri cannot read this %s build of Python %s, so there are only native frames; "
                 "use a standard build",
                 build, python_version_text(version).text);
    return result;
}
