/* The layout of a jitdump file, which a JIT appends to. Its records need not be aligned. */
#ifndef COMMON_SPOOL_JITDUMP_H
#define COMMON_SPOOL_JITDUMP_H

#include <string.h>

#include "common/base/compiler.h"

enum { JITDUMP_MAGIC = 0x4a695444, JITDUMP_COUNTS_TICKS = 1 };

struct jitdump_header {
    uint32_t magic;
    uint32_t version;
    uint32_t size;
    uint32_t machine;
    uint32_t padding;
    uint32_t pid;
    uint64_t time;
    uint64_t flags;
};

/* Lines and unwind data come before the load that they describe. */
enum jitdump_kind { JITDUMP_LOAD, JITDUMP_MOVE, JITDUMP_LINES, JITDUMP_CLOSE, JITDUMP_UNWIND };

struct jitdump_head {
    uint32_t kind;
    uint32_t size; /* with this head */
    uint64_t time;
};

/* Followed by the name, its NUL, and the code. */
struct jitdump_load {
    uint32_t pid;
    uint32_t tid;
    uint64_t mapped_address;
    uint64_t address;
    uint64_t size;
    uint64_t index;
};

struct jitdump_move {
    uint32_t pid;
    uint32_t tid;
    uint64_t mapped_address;
    uint64_t old_address;
    uint64_t address;
    uint64_t size;
    uint64_t index;
};

/* Followed by .eh_frame and .eh_frame_hdr, which producers put in either order. */
struct jitdump_unwind {
    uint64_t size;
    uint64_t header_size;
    uint64_t mapped_size;
};

/* The clock of a file with JITDUMP_COUNTS_TICKS. */
static inline uint64_t jitdump_read_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

/* Whether a mapping's path is that of a jitdump: jit-PID.dump, deleted or not. */
static inline bool jitdump_has_path(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && strncmp(slash, "/jit-", strlen("/jit-")) == 0 && strstr(slash, ".dump");
}

#endif
