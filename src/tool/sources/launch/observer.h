/* What measures beside a run's source, in the same processes. */
#ifndef TOOL_SOURCES_LAUNCH_OBSERVER_H
#define TOOL_SOURCES_LAUNCH_OBSERVER_H

#include <stddef.h>
#include <sys/types.h>

struct run;

/* How far a run that wants only one stack of each thread has come. */
enum glance { GLANCE_UNFINISHED, GLANCE_NEEDS_SAMPLES, GLANCE_COMPLETE };

struct run_observer {
    /* With running processes, or with a launched program that has yet to call exec. In a glance it
     * is called again when the source begins to sample. */
    void (*begin)(struct run *run, const pid_t *pids, size_t count);
    /* May be called twice, or without `begin`. */
    void (*end)(struct run *run);
    enum glance (*glance)(const struct run *run);
};

#endif
