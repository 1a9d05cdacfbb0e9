/* A recording is a private folder: one spool for each process image, and the file "recording",
 * which every party maps. Any recorded process can write to that, also after it has given up its
 * privileges. So what the tool acts on is read from the file "plan": a copy that is never mapped,
 * and that only the recording's user can open. Async-signal-safe. */
#ifndef COMMON_SPOOL_RECORDING_H
#define COMMON_SPOOL_RECORDING_H

#include <limits.h>
#include <stdatomic.h>

#include "common/base/text.h"

/* Names the folder to the agent. */
#define RECORDING_VARIABLE "CHIRI_RECORDING"
#define RECORDING_FILE "recording"
#define RECORDING_PLAN_FILE "plan"
#define RECORDING_MAGIC "chirirec"

/* Of this file and of spools. They are no stored format: only the chiri that made them reads them.
 */
enum { RECORDING_VERSION = 2 };

/* For readers, who cannot trust the count. */
enum { RECORDING_MAX_IMAGES = 1 << 24 };

/* What is measured. A mode is the meter of the same name. */
enum meter {
    METER_CPU,
    METER_WALL,
    METER_HEAP,
    METER_OBJECTS,
    METER_CALLS,
    METER_INSTRUCTIONS,
    METER_EVENT,
    /* These are no modes: spans.h has their tallies. */
    METER_SPANS,
    METER_SPAN_REPEATS,
    METER_SPAN_SITES,
    METER_COUNT
};
#define METER_BIT(meter) (UINT32_C(1) << (meter))

enum sample_source { SOURCE_AUTO, SOURCE_PERF, SOURCE_TIMER, SOURCE_KERNEL };
enum call_clock { CALL_CLOCK_WALL, CALL_CLOCK_PROCESS, CALL_CLOCK_THREAD, CALL_CLOCK_CYCLES };

struct recording_settings {
    uint32_t meters;      /* METER_BIT of each */
    uint32_t first_meter; /* gives the default metric */
    uint32_t source;
    uint32_t call_clock;
    bool is_exact;
    bool embeds_source;
    uint32_t thread_profile; /* unless 0, only what has this name for THREAD_PROFILE_KEY counts */
    int64_t period_ns;
    int64_t interval; /* bytes or objects between samples; 0: the meter's default */
    /* Caps for each process image. Past the second, totals stay right and the timeline coarsens. */
    uint64_t spool_bytes;
    uint64_t timeline_bytes;
    /* Unless 0, the output is a folder of at most `keep_bytes`, and windows are cut at the
     * multiples of this from the start. `spool_generation` rises shortly before each cut. */
    int64_t window_ns;
    int64_t keep_bytes;
};

/* How long before a cut processes are asked for new spools, so that it finds the old ones finished.
 */
static inline int64_t recording_window_lead_ns(const struct recording_settings *settings)
{
    return LESSER(settings->window_ns / 4, 100 * NS_PER_MS);
}

/* How the program ended. */
struct recording_outcome {
    bool is_known;
    int32_t status; /* as a shell gives it */
    int64_t wall_ns;
    int64_t user_ns;
    int64_t system_ns;
    int64_t peak_resident_bytes;
    int64_t minor_faults;
    int64_t major_faults;
};

/* What a seccomp filter may take from the agent. It can do without all but the first. */
enum sandbox_part {
    SANDBOX_AGENT,
    SANDBOX_PERF,
    SANDBOX_THREADS, /* of the agent's own */
    SANDBOX_MEMORY_COPY,
    SANDBOX_PIPES,
    SANDBOX_USAGE,
    SANDBOX_THREAD_FLAGS,
    SANDBOX_WATCHER, /* starting the thread of -m wall */
    SANDBOX_WATCHER_END,
    SANDBOX_TASK_LIST, /* finding the threads that have not joined */
    SANDBOX_SEEK,
    SANDBOX_POPULATE,
    SANDBOX_PART_COUNT
};

enum { RECORDING_HANDED_FILES = 256 };

struct recording {
    char magic[8];
    uint32_t version;
    uint32_t has_recorder; /* of recorder.h; it may have been killed since */
    _Atomic uint32_t was_paused;
    _Atomic uint32_t is_stopped; /* nothing more is wanted, from any process */
    _Atomic uint32_t is_paused;
    _Atomic uint32_t change_count;     /* of the two above: one word for a hot path to watch */
    _Atomic uint32_t spool_generation; /* adding to it asks every process for a new spool */
    _Atomic uint32_t first_pid;        /* the program's; all others are its children */
    _Atomic uint32_t image_count;
    _Atomic uint32_t removed_images; /* their spools had given all to a window */
    _Atomic uint32_t lost_images;    /* could not make a spool */
    _Atomic int32_t lost_image_errno;
    /* The fewest seccomp filters with which a process has lost each part; or 0. */
    _Atomic uint32_t filters_without[SANDBOX_PART_COUNT];
    _Atomic uint64_t
        handed_files[RECORDING_HANDED_FILES]; /* hashes of some that the recorder has */
    _Atomic uint32_t descriptors_in_flight;   /* handed over since the recorder last looked */
    /* The plan, from here on. */
    int64_t start_ns;
    int64_t start_unix_ns;
    struct recording_settings settings;
    struct recording_outcome outcome;
    char output[PATH_MAX]; /* absolute */
    char command[2048];
};

static inline void recording_stop(struct recording *recording)
{
    recording->is_stopped = true;
    recording->change_count++;
}

static inline void recording_set_paused(struct recording *recording, bool is_paused)
{
    recording->was_paused |= is_paused;
    recording->is_paused = is_paused;
    recording->change_count++;
}

/* CPU time at 1,000 Hz. */
struct recording_settings recording_default_settings(void);

/* The folders to try for a recording of `output`, best first. False when `index` is past the last.
 */
bool recording_place(size_t index, const char *output, struct text *place);
/* How the names of the folders for `output` begin. */
void recording_add_prefix(struct text *name, const char *output);

/* A descriptor of a file in the folder, or -errno. Another user's folder can only be read: a
 * stranger may have put it in the place of one that was deleted. */
int recording_open_file(const char *folder, const char *name, int flags);

/* These two return NULL and set `failure` to an errno. The mapping holds a lock that tells others
 * that the recording is in use: no descriptor stays open. */
struct recording *recording_create(const struct recording_settings *settings, const char *output,
                                   char folder[static PATH_MAX], int *failure);
struct recording *recording_join(const char *folder, int *failure);
void recording_leave(struct recording *recording);

/* Writes the plan's file. Returns 0, or an errno. */
int recording_save_plan(const struct recording *plan, const char *folder);
/* Overwrites the plan in `recording`, and leaves its counters. */
void recording_apply_plan(struct recording *recording, const struct recording *plan);

/* The bytes of the file that recording_create() and recording_join() lock. */
enum recording_lock { RECORDING_LOCK_RECORDER, RECORDING_LOCK_AGENT };

#endif
