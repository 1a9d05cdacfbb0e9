/* Names raw frames. Names are copied when a method is first seen, so they outlive both the code and
 * the process, and nothing is kept from the collector. */
#ifndef COMMON_RUBY_METHODS_H
#define COMMON_RUBY_METHODS_H

#include "common/ruby/description.h"
#include "common/ruby/places.h"

/* What the VM is doing while one stack is read, and so how far its heap can be trusted. */
struct ruby_moment {
    /* Reads objects that are known to be alive. The agent can often do that without a check. */
    struct stack_window *live;
    struct stack_window *doubtful; /* reads any address, and fails instead of faulting */
    /* Objects seen alive in this generation or a later one have not been freed or moved since. */
    uint64_t generation;
    /* The same for old objects, which only a major collection frees; 0 when that is not known. */
    uint64_t old_generation;
    bool is_collecting; /* the thread is running the collector */
    /* The frames are a copy, and the collector may have run since: their objects may be others. */
    bool is_late;
    enum ruby_gc_phase phase;
};

/* Whether objects that were alive in `generation` are still the same ones. */
static inline bool ruby_moment_trusts(const struct ruby_moment *moment, uint64_t generation,
                                      bool are_old)
{
    return generation >=
           (are_old && moment->old_generation ? moment->old_generation : moment->generation);
}

/* Where the names of methods go. Each function gets the reader's context. */
struct ruby_method_sink {
    /* The frame words of the native function that starts at `address`. */
    struct ruby_code_range (*find_function)(void *context, uintptr_t address);
    /* Keeps a description for as long as the cache lasts. NULL when there is no room. */
    void *(*intern)(void *context, const struct ruby_description *description);
    /* Tells the spool of what intern() gave, and of the module that holds `function` unless that is
     * 0. Returns the method's number there, or 0 when there is no room. */
    uint32_t (*publish)(void *context, void *name, uintptr_t function);
};

/* The methods and lines of one target. Threads may share it. RUBY_METHOD_CACHE_BYTES of zeroed
 * memory are an empty one. */
struct ruby_method_cache;
enum {
    RUBY_METHOD_CACHE_BYTES = 1152 * 1024,
    RUBY_METHOD_CACHE_HASHED_BYTES = 320 * 1024, /* at its start, and used evenly from the first */
};

/* For one stack. */
struct ruby_reader {
    const struct ruby_target *target;
    struct ruby_method_cache *cache;
    struct ruby_moment moment;
    const struct ruby_method_sink *sink;
    void *context;
    uint32_t spool; /* not 0; when it changes, methods are published again */
};

/* Where the top frame's own machine code stands, when a JIT has compiled it. */
struct ruby_jit_place {
    uintptr_t address; /* 0: it is interpreted */
    bool is_return;    /* a return address, not the next instruction to run */
};

/* The frame's method and line, or 0 when its objects cannot be read. `top` is NULL for all frames
 * but the top one, which may be half pushed. Sets `function` for a method written in C. */
frame_word ruby_methods_frame(const struct ruby_reader *reader, const struct ruby_frame *frame,
                              const struct ruby_jit_place *top, struct ruby_code_range *function);

struct ruby_naming {
    frame_word word;
    struct ruby_code_range function;
    bool is_proven; /* the frame's objects are known to be alive at this moment */
    bool is_old;    /* all of them */
};

/* The same, with how long the result holds. */
struct ruby_naming ruby_methods_name(const struct ruby_reader *reader,
                                     const struct ruby_frame *frame,
                                     const struct ruby_jit_place *top);

/* Has the processor fetch what naming that frame will look up. */
void ruby_methods_prefetch(const struct ruby_reader *reader, const struct ruby_frame_key *key);

/* For a method written in C, by its class and its original and called names, as a c_call event
 * gives them: that has no frame yet. About a microsecond, so cache it. 0 on failure. */
frame_word ruby_methods_c_method(const struct ruby_reader *reader, ruby_value class, ruby_id name,
                                 ruby_id called_name);

/* The same method without a line. */
static inline frame_word ruby_word_without_line(frame_word word)
{
    return word & ~(frame_word)RUBY_MAX_LINE;
}

#endif
