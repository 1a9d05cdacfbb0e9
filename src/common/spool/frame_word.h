/* A frame as the recording side knows it: one word, with its kind in the top four bits. */
#ifndef COMMON_SPOOL_FRAME_WORD_H
#define COMMON_SPOOL_FRAME_WORD_H

#include "common/base/compiler.h"

typedef uint64_t frame_word;

/* A caller's address is its return address less one, and so lies inside the call. */
enum frame_kind {
    FRAME_NONE,
    FRAME_NATIVE,    /* a module's number, and an address in the terms of its ELF file */
    FRAME_GENERATED, /* an address outside every module */
    FRAME_RUBY,      /* laid out by the Ruby agent */
    FRAME_KERNEL,    /* the low bits of a kernel address */
    FRAME_PSEUDO,    /* an enum pseudo_frame */
    FRAME_NAMED,     /* a pseudo frame whose text is a name of the spool */
    FRAME_LABEL,     /* not in stacks: the names of a label's key and value */
    FRAME_TALLY,     /* not in stacks: the key of a tally */
    FRAME_PYTHON,    /* the number of its first kind of record, and a line */
};

enum pseudo_frame {
    PSEUDO_KERNEL,
    PSEUDO_OMITTED,
    PSEUDO_TRUNCATED,
    PSEUDO_PROFILER, /* the agent's own work */
    PSEUDO_STARTUP,  /* exec and dynamic loading, before the agent ran */
    PSEUDO_NO_ROOM,
    PSEUDO_BLOCKED,   /* user code that ran while the agent's signal was blocked */
    PSEUDO_UNSAMPLED, /* CPU time of the process that no thread's sampler saw */
    PSEUDO_COUNT
};

enum { FRAME_KIND_SHIFT = 60, FRAME_MODULE_SHIFT = 40, FRAME_MAX_MODULES = 1 << 20 };

enum { FRAME_LINE_BITS = 24 };

static inline frame_word frame_make(enum frame_kind kind, uint64_t payload)
{
    return (uint64_t)kind << FRAME_KIND_SHIFT | (payload & ((UINT64_C(1) << FRAME_KIND_SHIFT) - 1));
}

static inline enum frame_kind frame_kind_of(frame_word frame)
{
    return (enum frame_kind)(frame >> FRAME_KIND_SHIFT);
}

static inline uint64_t frame_payload(frame_word frame)
{
    return frame & ((UINT64_C(1) << FRAME_KIND_SHIFT) - 1);
}

static inline uint64_t frame_native_address(frame_word frame)
{
    return frame & ((UINT64_C(1) << FRAME_MODULE_SHIFT) - 1);
}

static inline uint32_t frame_native_module(frame_word frame)
{
    return (uint32_t)(frame_payload(frame) >> FRAME_MODULE_SHIFT);
}

static inline frame_word frame_native(uint32_t module, uint64_t address)
{
    return frame_make(FRAME_NATIVE,
                      (uint64_t)module << FRAME_MODULE_SHIFT | frame_native_address(address));
}

static inline frame_word frame_pseudo(enum pseudo_frame which)
{
    return frame_make(FRAME_PSEUDO, which);
}

#endif
