/* Puts Ruby frames among native ones, without symbols. Async-signal-safe.
 *
 * Each run of the interpreter has one native frame of vm_exec, and one Ruby frame that is marked as
 * its first. Within a run, the methods written in Ruby go after the interpreter's native frame, so
 * that its time is theirs; and each method written in C goes before its own function. */
#ifndef AGENT_RUBY_MERGE_H
#define AGENT_RUBY_MERGE_H

#include "common/spool/ruby.h"
#include "common/unwind/unwind.h"

/* The words that a function's frames have. */
struct __attribute__((packed)) ruby_code_range {
    frame_word start;
    uint32_t size;
};

static inline bool ruby_range_holds(struct ruby_code_range range, frame_word word)
{
    return word - range.start < range.size;
}

/* What tells where a Ruby frame goes. Packed, because a deep stack has thousands. */
struct __attribute__((packed)) ruby_placing {
    frame_word function;    /* of a method written in C; else 0 */
    uint16_t function_size; /* cut to fit */
    bool starts_run;
};

enum { RUBY_CALL_SITE_SLOTS = 64 };

/* The places from which the VM has been seen to call methods written in C. They tell where such a
 * method goes when its function has left the stack by a tail call. Threads may share them. */
struct ruby_call_sites {
    _Atomic frame_word words[RUBY_CALL_SITE_SLOTS];
};

/* Either list may have one PSEUDO_OMITTED, and the native one may be PSEUDO_TRUNCATED. */
struct ruby_merge {
    const struct walked_frame *native; /* leaf first */
    size_t native_count;
    const frame_word *ruby; /* root first; [gc] counts as a method without a function */
    const struct ruby_placing *placings;
    size_t ruby_count;
    struct ruby_code_range exec;
    struct ruby_code_range interpreter;
    struct ruby_call_sites *call_sites;
};

/* Writes the frames of both lists, root first, and returns how many. The JIT's frames become one
 * RUBY_ROLE_COMPILED word a run. The Ruby list may be at the end of `merged`. */
size_t ruby_merge(const struct ruby_merge *merge, frame_word *merged);

#endif
