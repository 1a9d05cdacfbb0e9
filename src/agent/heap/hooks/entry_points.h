/* The functions by which allocators hand out and take back memory, and what each does. */
#ifndef AGENT_HEAP_HOOKS_ENTRY_POINTS_H
#define AGENT_HEAP_HOOKS_ENTRY_POINTS_H

#include "common/base/compiler.h"

enum library_kind {
    LIBRARY_LIBC = 1,
    LIBRARY_ALLOCATOR = 2, /* known by its name, and built on no other */
    LIBRARY_UNKNOWN = 4,   /* defines malloc, but may only wrap another library's */
    LIBRARY_COLLECTOR = 8,
};

enum effect {
    EFFECT_NONE,
    EFFECT_ALLOCATE,         /* frees the old block, if any, unless it fails */
    EFFECT_ALLOCATE_OR_FREE, /* frees the old block even if it fails */
    EFFECT_DUPLICATE,        /* gives a string */
    EFFECT_RESIZE_IN_PLACE,  /* gives the size that the block now has */
    EFFECT_FREE,
    EFFECT_DESTROY_HEAP,
    /* The rest are about address space. */
    EFFECT_MMAP,
    EFFECT_MUNMAP,
    EFFECT_MREMAP,
    EFFECT_MPROTECT,
    EFFECT_SBRK,
    EFFECT_SET_STACK,
    EFFECT_MAKE_CONTEXT,
};

struct entry_point {
    const char *name;
    enum effect effect;
    /* A letter for each argument, up to the last that matters:
     *     s  the size, or one of its two factors
     *     b  the old block
     *     o  where the new block is stored, by a function that gives an error number
     *     B  the same, where the old block is too
     *     u  the caller's buffer, which if not NULL is used in place of a new block
     *     -  any other */
    const char *arguments;
};

struct entry_point_group {
    unsigned library_kinds;
    const char *prefix;
    const struct entry_point *items;
    size_t count;
    size_t skipped_arguments;
};

/* Ends with a group without items. The names that the agent exports come first. */
extern const struct entry_point_group entry_point_groups[];

/* By the name of the library's file; LIBRARY_UNKNOWN for any other. */
enum library_kind entry_points_kind_of(const char *path);

#endif
