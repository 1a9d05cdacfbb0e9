/* Tells where a thread was when it lost its processor: amid its own code, or beside a wait.
 *
 * The kernel's count of time spent ready to run is only a sum. Its log of the thread's context
 * switches shows which ones were preemptions, and how long the thread ran before and after each.
 * Any user may have that log, if perf events are allowed. Async-signal-safe. */
#ifndef COMMON_WALL_SWITCHES_H
#define COMMON_WALL_SWITCHES_H

#include <linux/perf_event.h>

#include "common/base/compiler.h"

/* Time spent preempted. That right after a wake-up is in neither. */
struct preemptions {
    int64_t amid_ns;
    int64_t entering_ns; /* it then needed only a moment more to block */
};

/* All zeroes is closed. */
struct switches {
    const struct perf_event_mmap_page *ring;
    uint64_t tail;
    struct preemptions found; /* the owner takes these */

    int64_t last_ns;      /* of the last switch */
    bool is_preempted;    /* since then */
    bool is_running;      /* likewise */
    int64_t awake_run_ns; /* on a processor since the last wait */
    int64_t undecided_ns; /* preempted, with less than a moment of running since */
    int64_t later_run_ns; /* that much */
};

/* The event behind a log. Its descriptor becomes readable after each `wakeup_bytes` of records. */
struct perf_event_attr switches_event(uint32_t wakeup_bytes);

/* It uses a descriptor for the length of the call. A process has only so many logs at a time. */
bool switches_open(struct switches *switches, uint32_t tid);
void switches_close(struct switches *switches);
/* In the child of a fork, which does not get the mapping. */
void switches_forget(struct switches *switches);

/* Adds to `found`. False if the thread has switched too often since the last call for its log. */
bool switches_read(struct switches *switches);

/* Time spent preempted, up to `now_ns`, of which it is too early to tell the kind. */
int64_t switches_undecided_ns(const struct switches *switches, int64_t now_ns);

#endif
