/* Runs a program as a shell would, with chiri's streams, and outlives it. */
#ifndef TOOL_SOURCES_LAUNCH_LAUNCH_H
#define TOOL_SOURCES_LAUNCH_LAUNCH_H

#include <sys/resource.h>

#include "common/spool/recording.h"
#include "tool/sources/launch/relay.h"
#include "tool/sources/launch/survivors.h"
#include "tool/util/error.h"

/* Tells the user something while the program runs. */
typedef void say_function(const char *format, ...) PRINTF_LIKE(1);

struct launch {
    pid_t pid;
    int signals; /* readable when launch_poll() has something to do */
    int gate;
    struct inherited_signals inherited;
    const char *name;

    /* Set these between launch_prepare() and launch_release(). After `duration_ns`, unless that is
     * 0, `recording` is stopped and the program is asked to end. */
    int64_t duration_ns;
    struct recording *recording;
    /* With a finder, a daemon is waited for as the program is. `say` may be NULL. */
    struct survivors survivors;
    say_function *say;

    int64_t start_ns;
    int64_t deadline_ns;
    bool was_asked_to_end;
    bool is_over;
    /* Once it has ended. They include the children that it waited for. */
    struct recording_outcome outcome;
    struct rusage usage;
};

/* Forks a child that waits, so that events can be attached to it. From here to launch_close(),
 * signals to chiri are passed on to the program instead. */
bool launch_prepare(struct launch *launch, const char *path, char *const *words,
                    char *const *environment, struct error *error);

/* Has Yama let chiri's other children trace the child, which goes on waiting. */
void launch_allow_tracer(const struct launch *launch);

/* Lets the child exec. If it cannot, the outcome has 126 or 127. */
bool launch_release(struct launch *launch, struct error *error);

/* Waits up to `timeout_ms`, or without limit for -1. Returns whether the program has ended, and any
 * daemon that it became. */
bool launch_poll(struct launch *launch, int timeout_ms);

/* Kills a child that was never released. */
void launch_close(struct launch *launch);

#endif
