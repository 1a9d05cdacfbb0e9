/* A region is what lies between chiri_start() and chiri_stop(). The results are those of the API.
 */
#ifndef AGENT_API_REGION_H
#define AGENT_API_REGION_H

#include "chiri/chiri.h"
#include "common/spool/recording.h"

enum region_ending {
    REGION_SAVED,
    REGION_DISCARDED, /* for a drop-in that writes files of its own from the spool */
    REGION_SHARED,    /* by the profiles of thread_profile.h, and discarded after the last */
};

int region_start(const struct chiri_options *given, enum region_ending ending);
/* As chiri_start(), but runs chiri with `words`, as hosting.h does, and joins its recording. The
 * options are only checked, but for CHIRI_PAUSED. chiri_output() is then empty. */
int region_start_hosted(const struct chiri_options *given, const char *const *words);
/* Only ends a region that was started with the same `ending`. */
int region_stop(enum region_ending ending);

/* Calls `work` once, on this thread. It may give up an interpreter's lock for that time, and once
 * `work` has returned it may jump out. */
typedef void region_runner(void (*work)(void *), void *argument);
/* As region_stop() and chiri_snapshot(), with the file written inside `runner`. */
int region_stop_with(enum region_ending ending, region_runner *runner);
int region_snapshot_with(const char *path, region_runner *runner);
/* Waits inside `runner` if another thread is writing a file. */
void region_await_saving(region_runner *runner);

/* That of the present or last region, from before its session starts. */
enum region_ending region_ending(void);
bool region_is_started(void);

/* Held for all that starts and stops regions. region_unlock() sets errno and returns `result`. */
int region_lock(void);
int region_unlock(int result, int saved_errno);

/* With the lock: makes sure of a REGION_SHARED that measures at least what `settings` ask for,
 * until region_unshare(). `number` is set to one that no other user of it has had. */
int region_share(const struct recording_settings *settings, const char *output, uint32_t *number);
void region_unshare(void);

#endif
