/* A profile of the calling thread alone. Several run at once: they share one session, in which each
 * is a label on its thread, and each has a recording of its own that gets links to the spools. The
 * results are those of the API. */
#ifndef AGENT_API_THREAD_PROFILE_H
#define AGENT_API_THREAD_PROFILE_H

#include "agent/api/region.h"

struct thread_profile;

int thread_profile_start(const struct chiri_options *given, struct thread_profile **started);
bool thread_profile_is_started(void);

/* These three need one that has started. The file is written inside `runner`. The child of a fork
 * has none to write, and then `is_saved` is false. */
int thread_profile_stop(region_runner *runner, bool *is_saved);
int thread_profile_snapshot(const char *path, region_runner *runner);
void thread_profile_set_paused(bool is_paused);

/* In place of stopping it, from any thread. Its own may have ended. */
void thread_profile_discard(struct thread_profile *profile);

#endif
