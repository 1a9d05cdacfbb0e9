/* What the readers refuse. docs/formats.md states these. */
#ifndef TOOL_FORMATS_LIMITS_H
#define TOOL_FORMATS_LIMITS_H

#include <stddef.h>

#define LIMIT_FILE_BYTES ((size_t)4 << 30)
/* Of what comes out of a pipe or a decompressor, whose size cannot be known beforehand. */
#define LIMIT_STREAM_BYTES ((size_t)1 << 30)

enum {
    /* Past this size, compressed data may expand only so many times: far more than any profile
       does. */
    LIMIT_RATIO_FROM_BYTES = 128 << 20,
    LIMIT_RATIO = 400,
    LIMIT_STACK_DEPTH = 100000,
    /* Distinct stacks and their prefixes: a few bytes of input can ask for many. */
    LIMIT_STACK_NODES = 50000000,
    LIMIT_INLINED_DEPTH = 1000,
    /* Over all processes: each fork copies its parent's. */
    LIMIT_MAPPINGS = 10000000,
    /* For JSON and Marshal, which are parsed whole. */
    LIMIT_NESTING = 2000,
    LIMIT_VALUES = 50000000,
    /* How much of a file decides its format. */
    LIMIT_DETECTION_BYTES = 1 << 20,
};

#endif
