/* Reads the names, lines and code of a jitdump. */
#ifndef TOOL_DECODE_JIT_JITDUMP_READ_H
#define TOOL_DECODE_JIT_JITDUMP_READ_H

#include "common/base/cursor.h"
#include "tool/decode/jit/perf_map.h"

/* What is needed to tell a file's processes apart, and to put its times on a spool's clock. */
struct jitdump_setting {
    uint32_t pid;
    bool is_forked; /* the file may be its parent's */
    struct jit_span possible_times;
    int64_t unix_offset_ns; /* the time of day, less the spool's time */
    /* One moment on both clocks. */
    uint64_t ticks;
    int64_t ticks_ns;
    double ns_per_tick;
};

/* The symbols point into `file`. False when it is no jitdump of this machine's. */
bool jitdump_read(struct cursor file, const struct jitdump_setting *setting,
                  struct jit_symbols *symbols, struct jit_flaws *flaws);

#endif
