/* The processes that outlive the program. A daemon is the program itself, carried on by a fork that
 * has left the session without exec: the recording goes on for as long as one runs.
 *
 * chiri does not adopt orphans to find them, since a program may wait for its parent to become 1.
 */
#ifndef TOOL_SOURCES_LAUNCH_SURVIVORS_H
#define TOOL_SOURCES_LAUNCH_SURVIVORS_H

#include "tool/model/profile.h"
#include "tool/process/state.h"

struct descendant {
    pid_t pid;
    bool is_copy;    /* it comes from the program's own process by fork alone */
    int64_t seen_ns; /* on CLOCK_MONOTONIC: one that began later has only the same id */
    struct process_state state;
};

typedef VECTOR(struct descendant) descendant_list;

/* A source's knowledge of the program's descendants. */
struct descendant_finder {
    /* Adds those that may be alive, without their states. Returns whether there may be others, too
     * young to be known. */
    bool (*find)(void *context, pid_t program, descendant_list *found);
    void *context;
};

/* Start with the first three set. */
struct survivors {
    struct descendant_finder finder;
    pid_t program;
    int64_t start_ns; /* from before the program's fork */
    descendant_list living;
    struct descendant daemon; /* the last that was followed; no pid before the first */
    bool is_following;
    /* It has run for a while without exec, and so is no mere step toward another program. */
    bool is_settled;
    int64_t found_ns;
    int64_t followed_until_ns;
    int64_t last_end_ns; /* of the program or a daemon */
};

/* For when the program has ended: whether a daemon runs, or a fork may be about to become one. */
bool survivors_keep_recording(struct survivors *survivors);
enum { SURVIVORS_POLL_MS = 20 };

/* Says which daemon was followed, and names those that still run. */
void survivors_add_notes(struct survivors *survivors, struct profile *profile);

void survivors_free(struct survivors *survivors);

#endif
