/* One spelling for each source file, however the units that include it reach it. */
#ifndef TOOL_SYMBOLS_SOURCE_PATH_H
#define TOOL_SYMBOLS_SOURCE_PATH_H

#include "tool/util/arena.h"

/* `path` as seen from the compiler's `folder`, which may be NULL, without "." and "..". */
const char *source_path_join(struct arena *arena, const char *folder, const char *path);

#endif
