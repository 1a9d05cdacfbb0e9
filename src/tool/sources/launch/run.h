/* What a source is given for one recording, and what it leaves. */
#ifndef TOOL_SOURCES_LAUNCH_RUN_H
#define TOOL_SOURCES_LAUNCH_RUN_H

#include "tool/decode/mode.h"
#include "tool/decode/progress.h"
#include "tool/process/proc.h"
#include "tool/sources/launch/environment.h"
#include "tool/sources/launch/launch.h"
#include "tool/sources/launch/observer.h"
#include "tool/sources/launch/program.h"

/* For a recording with `settings.window_ns`. All may be 0. */
struct window_options {
    /* Gets each window once it has been saved, mostly on another thread. No cut is made meanwhile.
     */
    void (*on_window)(void *context, const struct profile *window, const char *path);
    void *context;
    bool writes_no_files; /* `path` is then NULL */
    say_function *say;    /* is told when windows cannot be saved */
    int64_t duration_ns;  /* of the recording, where that is known */
};

struct run {
    /* From the command line. */
    struct recording_settings settings;
    bool has_rate; /* -F was given */
    const char *output;
    char *const *words; /* the program and its arguments; NULL with `pids` */
    thread_list pids;
    bool skips_children; /* those that are running already */
    const char *event;   /* -e */
    int64_t duration_ns;
    bool is_glance; /* it wants one stack of each thread, and saves no file */
    struct window_options windows;
    progress_function *progress; /* or NULL */
    say_function *say;           /* or NULL */

    /* For the source. */
    struct program program;
    struct environment environment;
    const struct run_observer *observer; /* or NULL */
    void *observer_state;
    struct recording *recording; /* shared with the program */
    struct recording plan;       /* call run_save_plan() after a change */
    char folder[PATH_MAX];
    const char *key; /* of common/spool/recorder.h, or NULL */
    /* Finalize adds the spools to it. A source may add notes, or fill all of it. With
     * windows, it is the last one. */
    struct profile *profile;
    /* What record exits with; -1 while the program has not run. */
    int status;
};

/* A way of taking measurements: a row of the table in sources/record.c. */
struct recorder {
    bool (*claims)(const struct run *run);
    /* Leaves spools in the run's folder, and the outcome in its plan. */
    bool (*record)(struct run *run, struct error *error);
};

void run_save_plan(struct run *run);

/* For sources: launch_prepare() for the run, with another program and arguments if it wraps them.
 */
bool run_prepare_launch(struct run *run, struct launch *launch, const char *path,
                        char *const *words, struct error *error);
/* For sources: takes the outcome, names the survivors, and closes the launch. */
void run_close_launch(struct run *run, struct launch *launch);

#endif
