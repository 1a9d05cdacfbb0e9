#include "tool/sources/window_timer.h"
#include "tool/util/thread.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

#include "common/base/clock.h"
#include "tool/decode/folder.h"
#include "tool/decode/window_cutter.h"
#include "tool/model/builder.h"

enum {
    STACK_BYTES = 8 << 20,
    /* A window that cannot be saved is tried again when it has grown by this share. */
    RETRY_SHARE = 4,
};

struct window_timer {
    const char *folder;
    struct recording *shared;
    struct window_options options;
    struct window_cutter *cutter;
    int64_t start_ns;
    int64_t window_ns;
    int64_t lead_ns;
    bool awaits_spool;
    int64_t failing_since_ns; /* or 0 */
    sem_t stop;
    pthread_t thread;
};

static bool cut(struct window_timer *timer, const char *folder, bool is_last,
                struct profile *profile, struct error *error)
{
    struct recording recording;
    const struct window_options *options = &timer->options;
    if (!folder_read_recording(folder, &recording, error) ||
        !window_cutter_read(timer->cutter, folder, &recording, is_last, profile, error))
        return false;
    char *path = options->writes_no_files
                     ? NULL
                     : window_cutter_save(timer->cutter, &recording, profile, error);
    bool is_saved = path || options->writes_no_files;
    if (is_saved && options->on_window)
        options->on_window(options->context, profile, path);
    free(path);
    return is_saved;
}

static void cut_or_keep_open(struct window_timer *timer)
{
    struct profile *profile = builder_create();
    struct error error;
    bool is_saved = cut(timer, timer->folder, false, profile, &error);
    profile_free(profile);
    if (is_saved)
        window_cutter_close(timer->cutter, timer->folder, timer->shared);
    else
        window_cutter_reopen(timer->cutter);
    say_function *say = timer->options.say;
    if (say && !is_saved && !timer->failing_since_ns)
        say("%s\nThe window stays open until it can be saved", error.message);
    if (say && is_saved && timer->failing_since_ns)
        say("windows are being saved again");
    if (is_saved || !timer->failing_since_ns)
        timer->failing_since_ns = is_saved ? 0 : clock_now_ns();
}

/* False when the timer or the recording is stopped. */
static bool sleep_until(struct window_timer *timer, int64_t time_ns)
{
    struct timespec time = clock_timespec(time_ns);
    return TEMP_FAILURE_RETRY(sem_clockwait(&timer->stop, CLOCK_MONOTONIC, &time)) != 0 &&
           !timer->shared->is_stopped;
}

static int64_t next_cut_ns(const struct window_timer *timer, int64_t earliest_ns)
{
    if (timer->failing_since_ns)
        earliest_ns += (earliest_ns - timer->failing_since_ns) / RETRY_SHARE;
    int64_t count = (earliest_ns - timer->start_ns) / timer->window_ns + 1;
    return timer->start_ns + count * timer->window_ns;
}

static void *cut_until_stopped(void *state)
{
    struct window_timer *timer = state;
    int64_t lead_ns = timer->lead_ns;
    int64_t duration_ns = timer->options.duration_ns;
    for (;;) {
        int64_t cut_ns = next_cut_ns(timer, clock_now_ns() + lead_ns);
        /* The last window is not to be a sliver. */
        if ((duration_ns && cut_ns - timer->start_ns > duration_ns - lead_ns) ||
            !sleep_until(timer, cut_ns - lead_ns))
            return NULL;
        if (timer->awaits_spool && !timer->shared->image_count)
            continue;
        /* No spool is removed before its window is saved, so new ones would pile up. */
        if (!timer->failing_since_ns)
            timer->shared->spool_generation++;
        if (!sleep_until(timer, cut_ns))
            return NULL;
        cut_or_keep_open(timer);
    }
}

struct window_timer *window_timer_start(const char *folder, struct recording *shared,
                                        struct window_options options, bool awaits_spool,
                                        struct error *error)
{
    struct recording recording;
    if (!folder_read_recording(folder, &recording, error))
        return NULL;
    if (recording.settings.window_ns <= 0) {
        error_set(error, "%s is not a recording of windows", folder);
        return NULL;
    }
    struct window_timer *timer = memory_allocate(1, sizeof *timer);
    *timer = (struct window_timer){ .folder = folder,
                                    .shared = shared,
                                    .options = options,
                                    .awaits_spool = awaits_spool,
                                    .cutter = window_cutter_open(folder, &recording),
                                    .start_ns = recording.start_ns,
                                    .window_ns = recording.settings.window_ns,
                                    .lead_ns = recording_window_lead_ns(&recording.settings) };
    sem_init(&timer->stop, 0, 0);
    int failure =
        thread_start_without_signals(&timer->thread, STACK_BYTES, cut_until_stopped, timer);
    if (!failure)
        return timer;
    error_set(error, "cannot start a thread to cut windows: %s; raise ulimit -u and -v",
              strerror(failure));
    window_timer_free(timer);
    return NULL;
}

void window_timer_stop(struct window_timer *timer)
{
    sem_post(&timer->stop);
    pthread_join(timer->thread, NULL);
}

bool window_timer_finish(struct window_timer *timer, const char *folder, struct profile *profile,
                         struct error *error)
{
    return cut(timer, folder, true, profile, error);
}

void window_timer_free(struct window_timer *timer)
{
    if (!timer)
        return;
    window_cutter_free(timer->cutter);
    sem_destroy(&timer->stop);
    free(timer);
}
