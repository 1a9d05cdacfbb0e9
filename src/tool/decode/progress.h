/* How long work tells the command where it stands. */
#ifndef TOOL_DECODE_PROGRESS_H
#define TOOL_DECODE_PROGRESS_H

#include "common/base/compiler.h"

/* Called often. A `stage` of NULL is the end; a `total` of 0 is unknown. */
typedef void progress_function(const char *stage, size_t done, size_t total);

#endif
