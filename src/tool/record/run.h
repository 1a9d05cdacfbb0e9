/* One `chiri record`, from the command line to the saved profile. */
#ifndef TOOL_RECORD_RUN_H
#define TOOL_RECORD_RUN_H

#include "tool/record/environment.h"
#include "tool/record/launch.h"
#include "tool/record/mode.h"
#include "tool/record/program.h"
#include "tool/record/progress.h"

struct run {
    /* From the command line. */
    struct recording_settings settings;
    const char *output;
    char *const *words; /* the program and its arguments; NULL with `pid` */
    pid_t pid;
    const char *event; /* -e */
    int64_t duration_ns;
    progress_function *progress; /* or NULL */

    /* For the runner. */
    struct program program;
    struct environment environment;
    struct recording *recording;
    char folder[PATH_MAX];
    /* Finalize adds the spools to it. A runner may add notes, or fill all of it. */
    struct profile *profile;
    /* What record exits with; -1 while the program has not run. */
    int status;
};

/* A way of taking measurements. Of those that claim a run, the highest rank gets it. */
struct runner {
    int rank;
    bool (*claims)(const struct run *run);
    /* Leaves spools in the run's folder, and the outcome in its recording. */
    bool (*record)(struct run *run, struct error *error);
};

REGISTRY_DECLARE(chiri_runners, struct runner);

/* What a part of chiri needs around a program that runs with the agent. Either may be NULL. */
struct companion {
    /* Before the program starts; to change its environment, for one. */
    bool (*prepare)(struct run *run, struct error *error);
    /* While it runs. Returns the milliseconds until it wants to be called again, or -1. It is
     * called once more when the program has ended. */
    int (*watch)(struct run *run, const struct launch *launch);
};

REGISTRY_DECLARE(chiri_companions, struct companion);

/* Records, finalizes and saves. Whatever the result, the caller then calls run_free(). */
bool run_record(struct run *run, struct error *error);
void run_free(struct run *run);

/* For runners: launch_prepare() for the run, with another program and arguments if it wraps them.
 */
bool run_prepare_launch(struct run *run, struct launch *launch, const char *path,
                        char *const *words, struct error *error);
/* For runners: takes the outcome, and closes the launch. */
void run_close_launch(struct run *run, struct launch *launch);

#endif
