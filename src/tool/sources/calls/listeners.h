/* Finds the threads that take the tracer's signal themselves, with sigwait() or from a signalfd.
 * It would not hold them, and they would take it for one of the program's. */
#ifndef TOOL_SOURCES_CALLS_LISTENERS_H
#define TOOL_SOURCES_CALLS_LISTENERS_H

#include <sys/types.h>

#include "common/base/compiler.h"

/* One for each thread, and one for each process. Starts as all zeroes. */
struct listener {
    bool is_found;
    bool is_for_good; /* between two waits it may only seem to block the signal */
    int64_t first_look_ns;
    int64_t next_look_ns;
};

/* True when the thread's `is_found` has changed. Programs set this up as they start, so the looks
 * grow rarer with age, and most calls cost nothing. */
bool listeners_notice(struct listener *process, struct listener *thread, pid_t tid, int64_t now_ns);

#endif
