/* Finds the places of Ruby frames among native ones, by addresses alone.
 *
 * Each run of the interpreter has one native frame of vm_exec, and one Ruby frame that is marked as
 * its first. Within a run, the methods written in Ruby go after the interpreter's native frame, so
 * that its time is theirs; and each method written in C goes before its own function. */
#ifndef COMMON_RUBY_PLACES_H
#define COMMON_RUBY_PLACES_H

#include "common/spool/ruby.h"
#include "common/weave/weave.h"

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
struct ruby_places {
    const struct walked_frame *native; /* leaf first */
    size_t native_count;
    const frame_word *ruby; /* root first, among the weave's frames */
    const struct ruby_placing *placings;
    size_t ruby_count;
    /* As in struct ruby_target. Even an empty `exec` starts in the VM's module. */
    struct ruby_code_range exec;
    struct ruby_code_range interpreter;
    struct ruby_code_range c_caller;
    struct ruby_call_sites *call_sites;
};

/* Adds all the Ruby frames to the weave, in runs. The JIT's native frames are replaced by a
 * RUBY_ROLE_COMPILED word. */
void ruby_places_find(const struct ruby_places *places, struct weave *weave);

#endif
