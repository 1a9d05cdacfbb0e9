#include "agent/api/region.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "agent/api/command.h"
#include "agent/api/failure.h"
#include "agent/api/hosting.h"
#include "agent/api/options.h"
#include "agent/api/outer.h"
#include "agent/api/own_recording.h"
#include "agent/api/usage.h"
#include "agent/runtime/lifecycle.h"
#include "agent/runtime/thread.h"
#include "common/base/clock.h"
#include "common/base/system_call.h"

static struct {
    _Atomic bool is_started;
    enum region_ending ending;
    long owner; /* the process that started it; its forks only take part */
    struct usage usage;
    bool has_recording; /* of its own, and not yet finished by the exit */
    bool is_hosted;
    uint32_t users; /* of a REGION_SHARED: now, and so far */
    uint32_t uses;
    char output[PATH_MAX];
} region;

/* A stopped region whose file is yet to be written. Whoever takes the lock next does that, so the
 * thread that stopped it need not hold the lock while it gives up an interpreter's. */
struct saving {
    struct spool_header *spool;
    const char *snapshot_path; /* for a snapshot, which is never left to others */
    int failure;
    const char *message;
};
static _Atomic(struct saving *) unsaved;

static _Atomic long lock_holder;

static void save_stopped_region(void);

/* A holder that is no thread of this process was one of its parent's, at a fork. */
int region_lock(void)
{
    long self = SYSTEM_CALL(SYS_gettid);
    if (lock_holder == self || (current_thread && current_thread->is_busy))
        return failure_set(EDEADLK, "a signal handler has interrupted chiri itself; call again "
                                    "from outside the handler");
    for (long holder = 0; !atomic_compare_exchange_strong(&lock_holder, &holder, self);) {
        if (SYSTEM_CALL(SYS_tgkill, SYSTEM_CALL(SYS_getpid), holder, 0) == -ESRCH)
            continue;
        struct timespec delay = clock_timespec(NS_PER_MS);
        SYSTEM_CALL(SYS_nanosleep, &delay, NULL);
        holder = 0;
    }
    save_stopped_region();
    return 0;
}

int region_unlock(int result, int saved_errno)
{
    lock_holder = 0;
    errno = saved_errno;
    return result;
}

static bool owns_region(void)
{
    return region.is_started && region.owner == SYSTEM_CALL(SYS_getpid);
}

static bool owns_recording(void)
{
    return owns_region() && region.has_recording;
}

static void write_usage(void)
{
    if (owns_region() && !region.is_hosted)
        usage_write(&region.usage, NULL);
}

/* A fork's child is in its parent's shared region, where nothing of it is wanted. */
static void leave_inherited_sharing(void)
{
    if (region.is_started && region.ending == REGION_SHARED && !owns_region()) {
        session_stop();
        region.is_started = false;
        outer_return();
    }
}

/* With `words`, a command that runs on makes the recording. */
static int start_locked(const struct chiri_options *given, enum region_ending ending,
                        const char *const *words)
{
    leave_inherited_sharing();
    if (region.is_started && region.ending == REGION_SHARED)
        return failure_set(EBUSY, "single threads are being profiled; wait for their profiles to "
                                  "end, or limit this one to its thread too");
    if (region.is_started)
        return failure_set(EALREADY, "a profile is being recorded already; call chiri_stop first");
    struct chiri_options options;
    struct recording_settings settings;
    int failure = options_read(given, &options, &settings);
    if (failure)
        return failure;
    outer_find();
    bool is_for_outer = outer_recording() && ending == REGION_SAVED && !words;
    if (words) {
        region.output[0] = '\0';
    } else if (options.output || !is_for_outer) {
        failure =
            options_find_output(options.output ? options.output : "profile.chiri", region.output);
        if (failure)
            return failure;
        is_for_outer = is_for_outer && strcmp(region.output, outer_recording()->output) == 0;
    }
    chiri_register_thread();
    region.ending = ending;
    region.has_recording = !is_for_outer;
    region.is_hosted = words != NULL;
    bool is_paused = options.flags & CHIRI_PAUSED;
    failure = words          ? own_recording_start_hosted(&settings, words, is_paused)
              : is_for_outer ? outer_start_region(&options, &settings)
                             : own_recording_start(&settings, region.output, is_paused);
    region.owner = SYSTEM_CALL(SYS_getpid);
    region.usage = usage_start(RUSAGE_SELF);
    region.is_started = !failure;
    return failure;
}

static int finish_own_recording(struct spool_header *spool)
{
    if (region.ending == REGION_SAVED)
        return own_recording_finish(spool);
    own_recording_discard();
    return 0;
}

static void save_stopped_region(void)
{
    struct saving *saving = unsaved;
    if (saving && region.owner == SYSTEM_CALL(SYS_getpid)) {
        saving->failure = finish_own_recording(saving->spool);
        saving->message = chiri_error();
        if (saving->spool)
            spool_close(saving->spool);
    }
    unsaved = NULL;
}

static int stop_locked(enum region_ending ending, struct saving *saving)
{
    if (!region.is_started || region.ending != ending)
        return failure_set(ESRCH, "no profile is being recorded; call chiri_start first");
    bool finishes = owns_recording();
    write_usage();
    struct spool_header *spool = session_stop_keeping_spool();
    region.is_started = false;
    outer_return();
    saving->spool = spool;
    if (!finishes)
        hosting_leave();
    if (finishes)
        unsaved = saving;
    else if (spool)
        spool_close(spool);
    return 0;
}

static int start_sharing(struct recording_settings settings, const char *output)
{
    outer_find();
    /* An outer recording may have the spool too, and wants every thread. */
    settings.thread_profile = !outer_recording();
    /* So that no command takes its folder for that profile's. */
    struct text name = text_over(region.output, sizeof region.output);
    text_add(&name, output);
    text_add(&name, ".shared");
    region.ending = REGION_SHARED;
    region.has_recording = true;
    region.is_hosted = false;
    region.users = region.uses = 0;
    region.owner = SYSTEM_CALL(SYS_getpid);
    int failure = own_recording_start(&settings, region.output, false);
    region.is_started = !failure;
    return failure;
}

int region_share(const struct recording_settings *settings, const char *output, uint32_t *number)
{
    leave_inherited_sharing();
    if (region.is_started && region.ending != REGION_SHARED)
        return failure_set(EALREADY, "a profile is being recorded already; call chiri_stop first");
    chiri_register_thread();
    int failure =
        region.is_started ? own_recording_widen(settings) : start_sharing(*settings, output);
    region.users += !failure;
    *number = ++region.uses;
    return failure;
}

void region_unshare(void)
{
    if (--region.users > 0)
        return;
    session_stop();
    region.is_started = false;
    outer_return();
    own_recording_discard();
}

static int snapshot_locked(const char *path)
{
    static char output[PATH_MAX];
    if (!session->epoch || (region.is_started && region.ending == REGION_SHARED))
        return failure_set(ESRCH, "no profile is being recorded; call chiri_start first");
    int failure = options_find_output(path, output);
    if (failure)
        return failure;
    write_usage();
    return owns_recording() ? own_recording_snapshot(output, session->spool)
                            : command_run("snapshot", output, session_folder());
}

static int start(const struct chiri_options *given, enum region_ending ending,
                 const char *const *words)
{
    int saved_errno = errno;
    int failure = region_lock();
    return failure ? failure : region_unlock(start_locked(given, ending, words), saved_errno);
}

int region_start(const struct chiri_options *given, enum region_ending ending)
{
    return start(given, ending, NULL);
}

int region_start_hosted(const struct chiri_options *given, const char *const *words)
{
    return start(given, REGION_SAVED, words);
}

static void pass_through_lock(void *unused)
{
    (void)unused;
    int saved_errno = errno;
    if (region_lock() == 0)
        region_unlock(0, saved_errno);
}

static void run_here(void (*work)(void *), void *argument)
{
    work(argument);
}

void region_await_saving(region_runner *runner)
{
    if (lock_holder || unsaved)
        runner(pass_through_lock, NULL);
}

int region_stop_with(enum region_ending ending, region_runner *runner)
{
    int saved_errno = errno;
    if (region.is_started && region.ending == ending && session->epoch)
        FEATURES_CALL(before_stop);
    struct saving saving = { 0 };
    int failure = region_lock();
    if (failure || (failure = region_unlock(stop_locked(ending, &saving), saved_errno)))
        return failure;
    region_await_saving(runner);
    return saving.failure ? failure_set(saving.failure, saving.message) : 0;
}

int region_stop(enum region_ending ending)
{
    return region_stop_with(ending, run_here);
}

static void take_snapshot(void *state)
{
    struct saving *saving = state;
    int saved_errno = errno;
    saving->failure = region_lock();
    if (!saving->failure)
        saving->failure = region_unlock(snapshot_locked(saving->snapshot_path), saved_errno);
    saving->message = chiri_error();
}

int region_snapshot_with(const char *path, region_runner *runner)
{
    int saved_errno = errno;
    if (session->epoch)
        FEATURES_CALL(before_snapshot);
    errno = saved_errno;
    struct saving saving = { .snapshot_path = path };
    /* What is retained is settled only for as long as the interpreter does not run. */
    bool counts_objects = session->epoch && (session->settings.meters & METER_BIT(METER_OBJECTS));
    (counts_objects ? run_here : runner)(take_snapshot, &saving);
    return saving.failure ? failure_set(saving.failure, saving.message) : 0;
}

enum region_ending region_ending(void)
{
    return region.ending;
}

bool region_is_started(void)
{
    return region.is_started;
}

int chiri_start(const struct chiri_options *options)
{
    return region_start(options, REGION_SAVED);
}

int chiri_stop(void)
{
    return region_stop(REGION_SAVED);
}

int chiri_snapshot(const char *path)
{
    return region_snapshot_with(path, run_here);
}

int chiri_is_started(void)
{
    return region.is_started && region.ending == REGION_SAVED;
}

const char *chiri_output(void)
{
    return chiri_is_started() && owns_recording() ? region.output : NULL;
}

/* A priority puts this after the session's own destructor, which settles the last samples. Other
 * threads run on, so the session stays. */
__attribute__((destructor(101))) static void finish_at_exit(void)
{
    if (!(owns_region() || unsaved) || region_lock() != 0)
        return;
    write_usage();
    if (owns_recording())
        finish_own_recording(session->epoch ? session->spool : NULL);
    region.has_recording = false;
    region_unlock(0, errno);
}
