/* Which processes are watched: those whose agents offer them, or some that are given and all that
 * these start. */
#ifndef TOOL_SOURCES_WALL_ROSTER_H
#define TOOL_SOURCES_WALL_ROSTER_H

#include "tool/sources/launch/run.h"
#include "tool/sources/wall/process.h"

struct roster {
    struct watching *watching;
    VECTOR(struct watched_process *) processes;

    /* With the agent. */
    struct watch_slots *slots;
    uint32_t offer_count;
    int64_t start_ns;
    uint64_t recording_inode;

    /* Without it. */
    pid_t awaited; /* a launched program that has yet to call exec, or 0 */
    struct image_mark own_mark;
    struct word_map is_left_out; /* children from before the start */
};

void roster_open_for_agents(struct roster *roster, struct watching *watching);
void roster_open(struct roster *roster, struct watching *watching, const pid_t *pids, size_t count,
                 bool is_launched);

/* One round of looks. Returns whether nothing has run since the last. */
bool roster_look(struct roster *roster, bool is_thorough);

/* Whether each thread has been seen blocked, or has run for long enough to have a sample. */
enum glance roster_glance(const struct roster *roster, bool is_sampling);

/* Writes all that is owed. */
void roster_close(struct roster *roster);

#endif
