/* Turns the kernel's records into spools as they arrive. */
#ifndef TOOL_SOURCES_KERNEL_SAMPLER_H
#define TOOL_SOURCES_KERNEL_SAMPLER_H

#include "tool/process/live_stack.h"
#include "tool/sources/kernel/missing_frames.h"
#include "tool/sources/kernel/rings.h"
#include "tool/sources/kernel/spools.h"

/* What kernel_account() has dealt with, in earlier windows. */
struct accounted {
    uint32_t generation; /* of the spools */
    int64_t events;
    int64_t charged_events; /* of those, the ones without a sample */
    int64_t kernel_ns;
    int64_t lost_records;
};

struct taken_sample {
    pid_t pid;
    pid_t tid;
    int64_t period;
    bool is_in_kernel;
    struct cursor kernel_chain; /* words, from the leaf; may be empty */
    struct thread_sample user;
};

/* A process that has loaded an interpreter, and has no plan for it yet. */
struct starting_vm {
    pid_t tid;
    int64_t loaded_ns;
};

struct sampler;

/* For a source that opens events of its own on the sampler's rings. */
struct sampler_extension {
    const struct event_kind *kind; /* for the rings' own events */
    void *context;
    /* The processes are being watched. One that is launched has not been released yet. */
    void (*start)(void *context, struct sampler *sampler, const pid_t *pids, size_t count);
    /* Sees each record but samples, before the tasks do. */
    void (*follow)(void *context, const struct ring_record *record);
    /* Sets a sample's period, by the id of its event. False drops it. */
    bool (*weigh)(void *context, struct task_thread *thread, uint64_t event,
                  struct taken_sample *sample);
    void (*serve)(void *context); /* after each sampler_drain() */
    void (*stop)(void *context);  /* the last call */
};

struct sampler {
    struct rings rings;
    struct mapped_files files;
    struct tasks tasks;
    struct spools spools;
    struct live_stacks *stacks;
    enum meter meter;
    int64_t start_ns; /* earlier samples are dropped */
    int64_t first_wait_ns;
    int64_t last_record_ns;
    int64_t new_code_ns; /* when an interpreter's stack last had a function that none had before */
    int64_t last_process_ns; /* when one last began or ended */
    VECTOR(struct starting_vm) starting;
    struct stack_memo *memo;
    uint32_t memo_spool;
    VECTOR(frame_word) words; /* of one sample, root first */
    int64_t samples;
    int64_t sampled_events;
    int64_t lost_records;
    struct accounted accounted;
    uint32_t named_image; /* the one that has the name for sampler_charge() */
    bool was_throttled;
    const struct sampler_extension *extension; /* or NULL */
    bool stops_at_samples; /* the extension does, and so gets interpreters' frames without BPF */
    struct stops stops;
    struct missing_frames missing_frames;
};

/* Whatever the result, the caller later calls sampler_close(). */
bool sampler_open(struct sampler *sampler, struct sampling sampling, struct recording *recording,
                  const char *folder, struct error *error);
void sampler_close(struct sampler *sampler);

/* Without BPF, has the threads of interpreters sampled by stops, at this period. Call it before any
 * thread is watched. If `first` is a running interpreter, all other samples get that period too,
 * and it returns true. */
bool sampler_allow_stops(struct sampler *sampler, int64_t period_ns, pid_t first);

/* Ends the sampling. What has arrived is still to be drained. */
struct ring_totals sampler_stop(struct sampler *sampler);

/* Waits until it is time to drain, or `other` is readable, or at the most until `deadline_ns`
 * unless that is 0. */
void sampler_wait(struct sampler *sampler, int other, int64_t deadline_ns);

/* Handles what has arrived. */
void sampler_drain(struct sampler *sampler);
/* The same, up to a time that has passed. */
void sampler_drain_until(struct sampler *sampler, int64_t time_ns);

/* Takes in running processes whose threads are being watched, and finds their interpreters. The
 * recording starts when that is done, so that its first sample has their frames too. */
void sampler_adopt(struct sampler *sampler, const pid_t *pids, size_t count);

/* Enters a sample that did not come through the rings. First drain up to its time, so that the
 * mappings are as they were then. */
void sampler_add(struct sampler *sampler, const struct taken_sample *sample);

/* The writer of the first process's main thread, or NULL. */
struct spool_writer *sampler_first_writer(struct sampler *sampler);

/* Charges what no sample stands for to a stack of one frame: `name`, which is always the same,
 * or [kernel] for NULL. */
void sampler_charge(struct sampler *sampler, const char *name, int64_t amount);

/* The same for one thread, to `callee` beneath [unsampled]; or to that alone, for 0. */
void sampler_charge_callee(struct sampler *sampler, struct spool_writer *writer, frame_word callee,
                           int64_t amount);

/* Adds to the notes of the profile, or of the open window. */
void sampler_note(struct sampler *sampler, bool is_warning, const char *format, ...) PRINTF_LIKE(3);

#endif
