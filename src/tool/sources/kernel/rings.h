/* The sampling events of the threads being watched, and the ring buffers that they write to: one
 * for each processor, for the kernel allows no other kind with events that children inherit.
 * With the BPF copier, the samples go to its one ring, and these have the other records. */
#ifndef TOOL_SOURCES_KERNEL_RINGS_H
#define TOOL_SOURCES_KERNEL_RINGS_H

#include "common/base/cursor.h"
#include "tool/sources/kernel/copier.h"
#include "tool/sources/kernel/events.h"
#include "tool/util/buffer.h"
#include "tool/util/vector.h"

struct ring {
    int descriptor;
    int processor;
    struct perf_event_mmap_page *control;
    uint64_t head; /* as last seen */
    uint64_t tail;
    int64_t next_ns; /* the time of the record at `tail` */
};

struct ring_event {
    int descriptor;
    pid_t thread;
    bool is_counted;
};

struct rings {
    const struct event_kind *kind;
    struct perf_event_attr attributes;
    struct copier *copier; /* NULL where BPF is not to be had */
    bool has_kernel_frames;
    uint64_t configs[MAX_CORE_KINDS];
    size_t config_count;
    size_t bytes_each;
    bool is_cramped; /* the limit on locked memory made them smaller than was wanted */
    int usual_nice;
    int further_descriptor; /* for rings_wait() to wait on too; or -1 */
    VECTOR(struct ring) rings;
    VECTOR(struct ring_event) events;
    struct buffer joined; /* a record that wraps around */
};

struct sampling {
    const struct event_kind *kind;
    uint64_t period; /* events between samples, or 0 for as many as give `rate_hz` */
    uint64_t rate_hz;
    bool starts_at_exec;
    bool wants_kernel_frames; /* by name, beneath [kernel] */
};

/* Whatever the result, the caller later calls rings_close(). */
bool rings_open(struct rings *rings, struct sampling sampling, struct error *error);
void rings_close(struct rings *rings);

/* Samples a thread and all that it starts from now on. Returns 0 or an errno. A thread that may
 * have inherited events already is left out of the totals. Until rings_stop() the caller has the
 * highest priority, if it may: or a crowd of busy threads would keep it from reading in time. */
int rings_watch(struct rings *rings, pid_t thread, bool may_be_watched);

/* Sets the events' counts back to 0. */
void rings_reset(const struct rings *rings);

/* Waits until a ring is filling, `other` is readable, or the time is up. */
void rings_wait(const struct rings *rings, int other, int timeout_ms);

/* A type that no record of perf's has. Its body is for perf_sample_parse_copy(). */
enum { RING_RECORD_COPY = 1 << 16 };

struct ring_record {
    struct perf_event_header header;
    struct cursor body; /* holds until the visitor returns */
    int64_t time_ns;
    int processor;
};

/* Visits the records up to a time that has passed, in the order of time. */
void rings_drain(struct rings *rings, int64_t until_ns,
                 void (*visit)(void *context, const struct ring_record *record), void *context);

struct ring_totals {
    int64_t events;       /* sampled or not */
    int64_t lost_records; /* without BPF, 0 before Linux 6.0 */
    double scale;         /* by which counts stand for the whole time: see event_count_scale() */
    bool never_ran;       /* the threads ran, but their events never had a counter */
};

/* So far. */
struct ring_totals rings_totals(const struct rings *rings);

/* Stops the events. */
struct ring_totals rings_stop(const struct rings *rings);

#endif
