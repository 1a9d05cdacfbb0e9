/* The records that name interpreted frames, for a spool that is being replaced. Their writers
 * repeat them in each spool that uses them, so only those of the stacks that move have to be taken
 * over, and a program that keeps compiling code does not fill its spools. Async-signal-safe. */
#ifndef COMMON_SPOOL_USED_NAMES_H
#define COMMON_SPOOL_USED_NAMES_H

#include "common/spool/ruby.h"

struct used_name;

struct used_names {
    struct used_name *slots;
    size_t slot_count;
};

static inline bool used_names_covers(uint32_t type)
{
    return type == RECORD_RUBY_METHOD || type == RECORD_RUBY_DEFERRED ||
           type == RECORD_FIRST_PYTHON;
}

/* Indexes the spool's records. False without memory. */
bool used_names_open(struct used_names *names, struct spool_header *from);

/* For each word of a stack that moves. */
void used_names_mark(struct used_names *names, frame_word word);

/* Writes the records of those words, and frees the index. */
void used_names_close(struct used_names *names, struct spool_header *to);

#endif
