/* A stretch of a recording that becomes a profile of its own. */
#ifndef TOOL_DECODE_WINDOW_H
#define TOOL_DECODE_WINDOW_H

#include "common/base/compiler.h"

struct window {
    int64_t number;   /* from 1 */
    int64_t start_ns; /* these two are on the clock of the spools */
    int64_t end_ns;
    int64_t start_unix_ns;
    /* What the windows before this one have had. Reading a window adds its own. */
    int64_t cpu_ns;
    uint32_t lost_images;
    /* Processes that have ended keep their levels, as in a profile that is no window. */
    uint32_t is_last;
};

#endif
