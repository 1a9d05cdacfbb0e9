#include "agent/api/bridge.h"

#include "agent/runtime/stack.h"
#include "common/base/private_files.h"

static _Atomic(int (*)(void *)) sample_filter;
static _Atomic(void *) filter_argument;

int chiri_private_start(const struct chiri_options *options)
{
    return region_start(options, REGION_DISCARDED);
}

int chiri_private_stop(void)
{
    return region_stop(REGION_DISCARDED);
}

int chiri_private_start_hosted(const struct chiri_options *options, const char *const *words)
{
    return region_start_hosted(options, words);
}

int chiri_private_stop_with(region_runner *runner)
{
    return region_stop_with(REGION_SAVED, runner);
}

int chiri_private_snapshot_with(const char *path, region_runner *runner)
{
    return thread_profile_is_started() ? thread_profile_snapshot(path, runner)
                                       : region_snapshot_with(path, runner);
}

void chiri_private_await_saving(region_runner *runner)
{
    region_await_saving(runner);
}

int chiri_private_start_thread(const struct chiri_options *options, struct thread_profile **started)
{
    return thread_profile_start(options, started);
}

bool chiri_private_is_thread_started(void)
{
    return thread_profile_is_started();
}

int chiri_private_stop_thread(region_runner *runner, bool *is_saved)
{
    return thread_profile_stop(runner, is_saved);
}

void chiri_private_discard_thread(struct thread_profile *profile)
{
    thread_profile_discard(profile);
}

bool chiri_private_read_spool(void (*read)(struct spool_header *spool, void *context),
                              void *context)
{
    struct thread *thread = thread_enter();
    bool is_inside = thread || (current_thread && current_thread->is_busy && session->epoch);
    if (is_inside)
        read(session->spool, context);
    if (thread)
        thread_leave(thread);
    return is_inside;
}

int chiri_private_open_files(void (*function)(void *), void *argument)
{
    return private_files_run(function, argument);
}

void chiri_private_watch_heap(balance_watcher *watcher)
{
    balance_watching = watcher;
}

void chiri_private_filter_samples(int (*filter)(void *argument), void *argument)
{
    if (filter)
        filter_argument = argument;
    sample_filter = filter;
}

static void after_walk(struct capture *capture)
{
    int (*filter)(void *) = atomic_load_explicit(&sample_filter, memory_order_acquire);
    if (UNLIKELY(filter) && capture->start->is_interrupted && capture->subject == capture->thread &&
        !filter(filter_argument)) {
        capture->weave.run_count = 0;
        weave_add_run(&capture->weave,
                      (struct weave_run){ .replaced = (uint16_t)capture->walk.count,
                                          .last = frame_pseudo(PSEUDO_PROFILER) });
    }
}

/* A filter may come in the middle of a session, but only of one that a drop-in has started. */
static bool start(const struct recording_settings *settings, bool is_forked)
{
    (void)settings;
    (void)is_forked;
    return region_ending() == REGION_DISCARDED;
}

static const struct feature api_feature = { .id = FEATURE_API,
                                            .start = start,
                                            .after_walk = after_walk };
REGISTRY_ADD(chiri_features, api_feature);
