/* What the gem, or a drop-in in a library of its own, needs of the agent beyond the public API.
 * They come from one build, so this is no stable interface. */
#ifndef AGENT_API_BRIDGE_H
#define AGENT_API_BRIDGE_H

#include "agent/api/region.h"
#include "agent/api/thread_profile.h"
#include "agent/heap/balance.h"
#include "chiri/chiri.h"

/* As chiri_start() and chiri_stop(), but the recording is thrown away at its end. */
EXPORTED int chiri_private_start(const struct chiri_options *options);
EXPORTED int chiri_private_stop(void);

/* As in region.h. */
EXPORTED int chiri_private_start_hosted(const struct chiri_options *options,
                                        const char *const *words);
EXPORTED int chiri_private_stop_with(region_runner *runner);
EXPORTED int chiri_private_snapshot_with(const char *path, region_runner *runner);
EXPORTED void chiri_private_await_saving(region_runner *runner);

/* As in thread_profile.h. */
EXPORTED int chiri_private_start_thread(const struct chiri_options *options,
                                        struct thread_profile **started);
EXPORTED bool chiri_private_is_thread_started(void);
EXPORTED int chiri_private_stop_thread(region_runner *runner, bool *is_saved);
EXPORTED void chiri_private_discard_thread(struct thread_profile *profile);

/* Calls `read` with the spool, which other threads go on writing. False without a session.
 * Async-signal-safe. */
EXPORTED bool chiri_private_read_spool(void (*read)(struct spool_header *spool, void *context),
                                       void *context);

/* As private_files_run(). */
EXPORTED int chiri_private_open_files(void (*function)(void *), void *argument);

/* NULL ends either. A sample that `filter` refuses gets a stack without any code in it. */
EXPORTED void chiri_private_watch_heap(balance_watcher *watcher);
EXPORTED void chiri_private_filter_samples(int (*filter)(void *argument), void *argument);

#endif
