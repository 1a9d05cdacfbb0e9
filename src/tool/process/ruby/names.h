/* The methods of one Ruby process that is seen from outside, and their numbers in its spool. */
#ifndef TOOL_PROCESS_RUBY_NAMES_H
#define TOOL_PROCESS_RUBY_NAMES_H

#include "common/ruby/methods.h"
#include "tool/process/interpreter.h"

/* All zeroes has none. */
struct ruby_names {
    struct ruby_method_cache *cache;
    struct word_map by_hash;
    struct arena arena;
    uint32_t count;                          /* of all that have had a number */
    uint32_t spool;                          /* of the last reader */
    size_t most_count;                       /* 0 until a new spool has shown how many are in use */
    const struct interpreter_access *access; /* of the reader */
};

/* A reader for one stack, which writes to the access's spool. */
struct ruby_reader ruby_names_reader(struct ruby_names *names, const struct ruby_target *target,
                                     const struct interpreter_access *access,
                                     struct ruby_moment moment);
void ruby_names_free(struct ruby_names *names);

#endif
