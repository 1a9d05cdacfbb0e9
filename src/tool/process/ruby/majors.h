/* Tells when a VM last had a major collection. Only those free old objects, so between two of them
 * the names of old methods need not be read again. */
#ifndef TOOL_PROCESS_RUBY_MAJORS_H
#define TOOL_PROCESS_RUBY_MAJORS_H

#include "common/unwind/memory.h"

/* All zeroes knows nothing yet. */
struct ruby_majors {
    size_t distance;     /* in words, from the count of major collections up to that of all; or 0 */
    uint64_t count;      /* of major ones, as last seen */
    uint64_t last_cycle; /* the count of all, when that was first seen */
};

/* `gc_count` is the address of the count of all collections. Returns a value of that count after
 * which no major collection has begun, up to now; or 0 if that is not known. */
uint64_t ruby_majors_last_cycle(struct ruby_majors *majors, struct stack_window *memory,
                                uintptr_t gc_count);

#endif
