/* What each thread was doing at the end of a profile of wall time. */
#ifndef TOOL_ANALYSIS_MOMENT_H
#define TOOL_ANALYSIS_MOMENT_H

#include "tool/model/profile.h"

struct thread_moment {
    thread_id thread;
    const char *state;
    stack_id stack;                     /* without the frame that names the wait */
    const struct thread_moment *holder; /* of the lock that it waits for, or NULL */
    bool is_waited_for;
    uint32_t deadlock; /* the number of the cycle that it is in, from 1; or 0 */
    /* It was in this state from then until then. */
    int64_t since_ns;
    int64_t until_ns;
};

struct moment {
    VECTOR(struct thread_moment) threads; /* by process and id */
    uint32_t deadlock_count;
};

/* It points into the profile. Threads that were last seen before `earliest_ns` have ended. */
struct moment moment_at_end(const struct profile *profile, int64_t earliest_ns);
void moment_free(struct moment *moment);

#endif
