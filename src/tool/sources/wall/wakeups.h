/* Tells when a blocked thread next runs, so that an idle program needs no looks. The kernel writes
 * a record when it switches to the thread. The ring has room for only one or two, so a thread that
 * goes on switching pays for no more. Any user may do this, if perf events are allowed. */
#ifndef TOOL_SOURCES_WALL_WAKEUPS_H
#define TOOL_SOURCES_WALL_WAKEUPS_H

#include <linux/perf_event.h>
#include <sys/types.h>

#include "common/base/compiler.h"

/* All zeroes is closed. */
struct wakeup {
    struct perf_event_mmap_page *ring;
    int descriptor; /* readable after the thread has run */
    uint64_t armed_head;
    bool is_armed;
};

bool wakeup_open(struct wakeup *wakeup, pid_t tid);
void wakeup_close(struct wakeup *wakeup);

/* Does nothing to one that is closed. */
void wakeup_arm(struct wakeup *wakeup);

/* Whether it is armed, and the thread has not run since. This takes no system call. */
bool wakeup_is_silent(const struct wakeup *wakeup);

/* For one that is armed and not silent: when the thread ran. It is then no longer armed. */
int64_t wakeup_take_time_ns(struct wakeup *wakeup);

#endif
