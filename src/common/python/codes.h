/* Names raw frames. Names are copied when a code object is first seen, so they outlive both it and
 * the process, and no reference is held. */
#ifndef COMMON_PYTHON_CODES_H
#define COMMON_PYTHON_CODES_H

#include "common/python/frames.h"

/* The words of the instructions that have been seen. Threads may share it. All zeroes is empty. */
struct python_cache {
    struct python_cached {
        _Atomic uint64_t check; /* the key, exclusive-or the word: a torn entry matches nothing */
        _Atomic frame_word word;
    } entries[1 << 14];
};

/* For one stack. */
struct python_reader {
    const struct python_target *target;
    struct stack_window *memory;
    struct python_cache *cache;
    /* Tells the spool of the code, unless it knows. Returns its number there, which is the same for
     * equal ones, or 0 when there is no room. */
    uint32_t (*publish)(void *context, const struct python_code *code);
    void *context;
    uint32_t spool; /* when it changes, code is published again */
};

/* The frame's code and line; PYTHON_WORD_UNREADABLE; or 0 for a frame that Python hides. */
frame_word python_codes_word(const struct python_reader *reader, struct python_frame frame);

#endif
