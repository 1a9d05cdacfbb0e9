/* Wraps the calls that close descriptors, so that a file is really closed when they return: see
 * private_files_after_close(). */
#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/runtime/export.h"
#include "common/base/private_files.h"

#define UNPACK(...) __VA_ARGS__

#define DEFINE_WRAPPER(name, parameters, arguments)   \
    DEFINE_NEXT(name)                                 \
    EXPORTED int name parameters                      \
    {                                                 \
        int result = next_##name()(UNPACK arguments); \
        private_files_after_close();                  \
        return result;                                \
    }

DEFINE_WRAPPER(close, (int descriptor), (descriptor))
DEFINE_WRAPPER(close_range, (unsigned first, unsigned last, int flags), (first, last, flags))
DEFINE_WRAPPER(closedir, (DIR * folder), (folder))
DEFINE_WRAPPER(dup2, (int from, int to), (from, to))
DEFINE_WRAPPER(dup3, (int from, int to, int flags), (from, to, flags))
DEFINE_WRAPPER(fclose, (FILE * stream), (stream))
