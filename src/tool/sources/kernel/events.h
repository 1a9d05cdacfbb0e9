/* The kernel's perf events: their names, opening one, and saying why that failed. */
#ifndef TOOL_SOURCES_KERNEL_EVENTS_H
#define TOOL_SOURCES_KERNEL_EVENTS_H

#include <linux/perf_event.h>
#include <sys/types.h>

#include "tool/util/error.h"

enum event_id {
    EVENT_TASK_CLOCK,
    EVENT_PAGE_FAULTS,
    EVENT_CONTEXT_SWITCHES,
    EVENT_CPU_MIGRATIONS,
    EVENT_CYCLES,
    EVENT_INSTRUCTIONS,
    EVENT_BRANCHES,
    EVENT_BRANCH_MISSES,
    EVENT_CACHE_REFERENCES,
    EVENT_CACHE_MISSES,
    EVENT_STALLED_FRONTEND,
    EVENT_STALLED_BACKEND,
    EVENT_COUNT
};

struct event_kind {
    const char *name;
    uint32_t type;
    uint32_t config;
    /* It happens only in the kernel, so a user who may not watch the kernel would count none. */
    bool is_kernels_own;
};

extern const struct event_kind event_kinds[EVENT_COUNT];

/* It counts nothing: the samples come from events that a sampler's extension opens. */
static inline bool event_is_dummy(const struct event_kind *kind)
{
    return kind->type == PERF_TYPE_SOFTWARE && kind->config == PERF_COUNT_SW_DUMMY;
}

/* NULL for a name that is no event's. */
const struct event_kind *event_named(const char *name, struct error *error);

/* A disabled event that children inherit. */
struct perf_event_attr event_attributes(const struct event_kind *kind, bool with_kernel);

/* A descriptor, or -1 with errno set. */
int event_open(const struct perf_event_attr *attributes, pid_t thread, int processor);

/* Whether this user's events may include the kernel. */
bool event_may_watch_kernel(void);

/* Processors with several kinds of core have a hardware event for each. Gives the kind's `config`
 * for each of them, and returns how many there are. */
enum { MAX_CORE_KINDS = 4 };
size_t event_configs(const struct event_kind *kind, uint64_t configs[static MAX_CORE_KINDS]);

/* Whether there are several kinds, but the kernel refuses a `config` that names one, as older ones
 * do on AArch64. event_configs() then gives the plain one, and it must be opened on each processor:
 * without one, it would count on the first kind of core only. */
bool event_needs_processor(const struct event_kind *kind);

/* One thread's count of an event, over the descriptors for each processor or kind of core. The
 * kernel multiplexes events when there are more than counters, and each then runs only at times. */
struct event_count {
    uint64_t count;
    uint64_t enabled_ns;
    uint64_t running_ns;
    uint64_t lost_records; /* where the event has PERF_FORMAT_LOST */
};

#define EVENT_READ_FORMAT (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* Adds what a descriptor with EVENT_READ_FORMAT has counted. */
bool event_count_read(struct event_count *sum, int descriptor);

/* What the count must be multiplied by to stand for all the time; 1 when it ran for 99% of it. */
double event_count_scale(struct event_count count);

/* Sets the cause and the fix of event_open()'s failure, and returns false. */
bool event_explain_failure(const struct event_kind *kind, int cause, struct error *error);

/* The fix for a user who may not watch the kernel. */
#define EVENT_KERNEL_FIX "run as root, or have root run: sysctl kernel.perf_event_paranoid=1"

/* The number that a file of /proc or /sys begins with. */
int64_t kernel_setting(const char *path, int64_t otherwise);

#endif
