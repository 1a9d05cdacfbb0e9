#include "tool/sources/follow.h"

#include "common/base/clock.h"
#include "tool/decode/finalize.h"
#include "tool/decode/folder.h"
#include "tool/model/builder.h"
#include "tool/process/state.h"

static bool is_same_process(pid_t pid, const struct process_state *first)
{
    struct process_state now;
    return process_state_read(pid, &now) && now.start_ns == first->start_ns;
}

/* False if a signal came first. */
static bool sleep_until(const sigset_t *stopping, int64_t time_ns)
{
    for (int64_t left_ns; (left_ns = time_ns - clock_now_ns()) > 0;) {
        struct timespec left = clock_timespec(left_ns);
        if (sigtimedwait(stopping, NULL, &left) > 0)
            return false;
    }
    return true;
}

/* A recorder that cuts windows itself removes each spool after about one of those. */
static int64_t choose_period_ns(const struct run *run, const struct recording *recording)
{
    int64_t theirs_ns = recording->settings.window_ns;
    return theirs_ns > 0 ? LESSER(run->settings.window_ns, GREATER(theirs_ns / 2, NS_PER_MS))
                         : run->settings.window_ns;
}

/* False once the recording has gone. */
static bool pass_on_window(const struct run *run, struct decoder *decoder, const char *folder,
                           struct recording *recording, struct window *window)
{
    struct error ignored;
    struct profile *profile = builder_create();
    bool is_read = folder_read_recording(folder, recording, &ignored) &&
                   decoder_read_window(decoder, folder, recording, window, profile, &ignored);
    if (is_read)
        run->windows.on_window(run->windows.context, profile, NULL);
    profile_free(profile);
    window->number++;
    window->start_unix_ns += window->end_ns - window->start_ns;
    window->start_ns = window->end_ns;
    return is_read;
}

bool follow_recording(const struct run *run, const char *folder, pid_t pid, struct error *error)
{
    struct recording recording;
    if (!folder_read_recording(folder, &recording, error))
        return false;
    sigset_t stopping;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGINT);
    sigaddset(&stopping, SIGTERM);
    sigaddset(&stopping, SIGHUP);
    sigprocmask(SIG_BLOCK, &stopping, NULL);

    struct process_state first = { 0 };
    process_state_read(pid, &first);
    struct decoder *decoder = decoder_create();
    decoder_stream(decoder)->holds_spools = true;
    decoder_stream(decoder)->family = pid;
    struct window window = { .number = 1,
                             .start_ns = clock_now_ns(),
                             .start_unix_ns = clock_read_ns(CLOCK_REALTIME) };
    spool_stream_skip(decoder_stream(decoder), folder, &recording);
    int64_t period_ns = choose_period_ns(run, &recording);
    int64_t end_ns = run->duration_ns ? window.start_ns + run->duration_ns : INT64_MAX;
    for (bool goes_on = true; goes_on;) {
        goes_on = sleep_until(&stopping, LESSER(window.start_ns + period_ns, end_ns));
        goes_on &= pass_on_window(run, decoder, folder, &recording, &window);
        goes_on &=
            !recording.is_stopped && window.start_ns < end_ns && is_same_process(pid, &first);
    }
    decoder_free(decoder);
    return true;
}
