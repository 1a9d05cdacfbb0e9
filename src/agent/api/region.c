/* A process has one session at a time. Under `chiri record`, a region with a file of its own takes
 * the session over and gives it back; any other becomes a part of that recording, in place of the
 * rest of the process's run. */
#include "agent/api/region.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "agent/api/command.h"
#include "agent/api/failure.h"
#include "agent/api/folders.h"
#include "agent/api/hosting.h"
#include "agent/api/options.h"
#include "agent/api/restore.h"
#include "agent/heap/heap.h"
#include "agent/runtime/lifecycle.h"
#include "agent/runtime/thread.h"
#include "common/base/clock.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"
#include "common/spool/api.h"
#include "common/spool/recorder.h"

#define CLOCKED_METERS (METER_BIT(METER_CPU) | METER_BIT(METER_WALL))

static struct {
    _Atomic bool is_started;
    enum region_ending ending;
    long owner; /* the process that started it; its forks only take part */
    struct region_record at_start;
    /* NULL for a region of the outer recording. Forks do not get the mapping, or its lock. */
    struct recording *own;
    bool is_hosted; /* `own` is the recording of hosting.h */
    uint32_t users; /* of a REGION_SHARED: now, and so far */
    uint32_t uses;
    struct recording plan;
    char folder[PATH_MAX];
    char output[PATH_MAX];
} region;

/* The recording of `chiri record`, if this process is in one. */
static struct {
    struct recording *recording;
    char folder[PATH_MAX];
    bool has_only_regions;
} outer;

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

static struct region_record usage_now(void)
{
    struct rusage usage = { 0 };
    SYSTEM_CALL(SYS_getrusage, RUSAGE_SELF, &usage);
    return (struct region_record){
        .wall_ns = clock_now_ns(),
        .user_ns = usage.ru_utime.tv_sec * NS_PER_SECOND + usage.ru_utime.tv_usec * NS_PER_US,
        .system_ns = usage.ru_stime.tv_sec * NS_PER_SECOND + usage.ru_stime.tv_usec * NS_PER_US,
        .peak_resident_bytes = usage.ru_maxrss * 1024,
    };
}

static bool owns_region(void)
{
    return region.is_started && region.owner == SYSTEM_CALL(SYS_getpid);
}

static void write_usage(void)
{
    struct thread *thread = owns_region() && !region.is_hosted ? thread_enter() : NULL;
    if (!thread)
        return;
    struct region_record record = usage_now();
    record.recording_start_ns = session->recording->start_ns;
    record.wall_ns -= region.at_start.wall_ns;
    record.user_ns -= region.at_start.user_ns;
    record.system_ns -= region.at_start.system_ns;
    writer_add(&thread->writer, RECORD_REGION, &record, sizeof record, NULL, 0);
    thread_leave(thread);
}

static void note(bool is_warning, const char *text)
{
    struct thread *thread = thread_enter();
    if (thread) {
        writer_note(&thread->writer, is_warning, text);
        thread_leave(thread);
    }
}

static void find_outer_recording(void)
{
    int failure;
    if (!outer.recording && session->epoch) {
        text_copy(outer.folder, sizeof outer.folder, session_folder());
        outer.recording = recording_join(outer.folder, &failure);
    }
}

static bool has_outer_recording(void)
{
    return outer.recording && !outer.recording->is_stopped;
}

static void return_to_outer_recording(void)
{
    if (has_outer_recording() && !outer.has_only_regions)
        session_start(outer.folder);
}

static bool measures_as_outer(const struct recording_settings *settings)
{
    const struct recording_settings *theirs = &outer.recording->settings;
    return settings->meters == theirs->meters && settings->is_exact == theirs->is_exact &&
           settings->call_clock == theirs->call_clock;
}

int region_explain_start_failure(int failure)
{
    return failure_join(failure, "cannot store samples: ", failure_describe(failure),
                        "; set TMPDIR to a folder with free space", NULL);
}

static int start_in_outer_recording(const struct chiri_options *options,
                                    const struct recording_settings *settings)
{
    struct spool_header *earlier = session_stop_keeping_spool();
    outer.recording->was_paused = true;
    recording_set_paused(outer.recording, (options->flags & CHIRI_PAUSED) != 0);
    int failure = session_start(outer.folder);
    if (earlier) {
        earlier->is_discarded = !failure;
        spool_close(earlier);
    }
    if (failure)
        return region_explain_start_failure(failure);
    outer.has_only_regions = true;
    note(false,
         "the program calls chiri_start, so the profile has only the regions that it marked");
    if (options->modes && !measures_as_outer(settings))
        note(true, "chiri_start asked for other modes, but those of chiri record apply; give it "
                   "the same with -m, or give chiri_start an output of its own");
    return 0;
}

/* Returns the number under which the outer recording is to have the region's spool too, or 0. */
static uint32_t leave_outer_recording(const struct recording_settings *settings)
{
    bool shares = has_outer_recording() && session->epoch && measures_as_outer(settings);
    if (has_outer_recording()) {
        outer.recording->was_paused = true;
        if (!shares)
            note(true, "the regions that the program recorded itself, in other modes, are in their "
                       "own files and not in this profile; give -m the same modes to have both");
        if (outer.recording->settings.meters & (METER_BIT(METER_HEAP) | METER_BIT(METER_OBJECTS)))
            note(true, "the program recorded regions into files of its own, so what was live when "
                       "one began or ended counts as never freed, and as no part of later peaks");
    }
    session_stop();
    return shares ? ++outer.recording->image_count : 0;
}

static void close_own_recording(bool is_removed)
{
    recording_stop(region.own);
    if (is_removed)
        folders_remove(region.folder, region.own);
    recording_leave(region.own);
    region.own = NULL;
}

/* The link is for other commands, and the descriptor in case the program deletes the link. */
static void share_spool(void *number)
{
    int descriptor = spool_open_file(region.folder, *(uint32_t *)number);
    int failure = folders_share_spool(region.folder, outer.folder, *(uint32_t *)number);
    if (descriptor >= 0) {
        recorder_hand_over(outer.folder, &outer.recording->descriptors_in_flight,
                           RECORDER_HOLD_SPOOL, *(uint32_t *)number, descriptor);
        SYSTEM_CALL(SYS_close, descriptor);
    }
    if (failure && failure != ENOENT) {
        outer.recording->lost_image_errno = failure;
        outer.recording->lost_images++;
    }
}

static int check_heap(const struct recording_settings *settings)
{
    if ((settings->meters & METER_BIT(METER_HEAP)) && !heap_sees_malloc())
        return failure_set(ENOTSUP,
                           "heap mode needs libchiri ahead of the allocator; link it before any "
                           "other, preload it, or run the program with chiri record -m heap");
    return 0;
}

static int start_own_recording(bool is_paused, const struct recording_settings *settings)
{
    int failure = check_heap(settings);
    if (failure)
        return failure;
    region.own = recording_create(settings, region.output, region.folder, &failure);
    if (!region.own)
        return region_explain_start_failure(failure);
    SYSTEM_CALL(SYS_madvise, region.own, sizeof *region.own, MADV_DONTFORK);
    region.plan = *region.own;
    folders_describe_command(&region.plan);
    recording_save_plan(&region.plan, region.folder);
    recording_set_paused(region.own, is_paused);

    uint32_t shared_number = leave_outer_recording(settings);
    region.own->image_count = shared_number ? shared_number - 1 : 0;
    failure = session_start(region.folder);
    if (failure) {
        close_own_recording(true);
        return_to_outer_recording();
        return region_explain_start_failure(failure);
    }
    if (shared_number)
        private_files_run(share_spool, &shared_number);
    return 0;
}

static int start_hosted_recording(const struct chiri_options *options,
                                  const struct recording_settings *settings,
                                  const char *const *words)
{
    const struct host_answer *hosted = NULL;
    int failure = check_heap(settings);
    if (failure || (failure = hosting_start(words, &hosted)))
        return failure;
    text_copy(region.folder, sizeof region.folder, hosted->text);
    region.own = recording_join(region.folder, &failure);
    if (region.own) {
        SYSTEM_CALL(SYS_madvise, region.own, sizeof *region.own, MADV_DONTFORK);
        recording_set_paused(region.own, (options->flags & CHIRI_PAUSED) != 0);
        /* Its spools are replaced and removed, so the outer recording cannot share them. */
        leave_outer_recording(&(struct recording_settings){ 0 });
        if (!has_outer_recording())
            recorder_set_key(hosted->key);
        failure = session_start(region.folder);
        if (!failure)
            return 0;
        close_own_recording(false);
        return_to_outer_recording();
    }
    hosting_finish();
    return region_explain_start_failure(failure);
}

/* A fork's child is in its parent's shared region, where nothing of it is wanted. */
static void leave_inherited_sharing(void)
{
    if (region.is_started && region.ending == REGION_SHARED && !owns_region()) {
        session_stop();
        region.is_started = false;
        return_to_outer_recording();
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
    find_outer_recording();
    bool is_for_outer = has_outer_recording() && ending == REGION_SAVED && !words;
    if (words) {
        region.output[0] = '\0';
    } else if (options.output || !is_for_outer) {
        failure =
            options_find_output(options.output ? options.output : "profile.chiri", region.output);
        if (failure)
            return failure;
        is_for_outer = is_for_outer && strcmp(region.output, outer.recording->output) == 0;
    }
    chiri_register_thread();
    region.own = NULL;
    region.ending = ending;
    region.is_hosted = words != NULL;
    failure = words          ? start_hosted_recording(&options, &settings, words)
              : is_for_outer ? start_in_outer_recording(&options, &settings)
                             : start_own_recording(options.flags & CHIRI_PAUSED, &settings);
    region.owner = SYSTEM_CALL(SYS_getpid);
    region.at_start = usage_now();
    region.is_started = !failure;
    return failure;
}

/* `spool` is NULL if this process has none. */
static int run_on_own_recording(const char *verb, const char *output, struct spool_header *spool)
{
    static char folder[PATH_MAX];
    struct recording *restored =
        spool && !region.is_hosted
            ? restore_if_deleted(region.folder, region.own, &region.plan, spool, folder)
            : NULL;
    if (!restored)
        return command_run(verb, output, region.folder);
    int failure = command_run(verb, output, folder);
    if (!failure)
        folders_remove(folder, restored);
    if (output == region.output)
        folders_remove(region.folder, region.own);
    recording_leave(restored);
    return failure;
}

static int finish_own_recording(struct spool_header *spool)
{
    if (region.is_hosted) {
        close_own_recording(false);
        return hosting_finish();
    }
    bool is_saved = region.ending == REGION_SAVED;
    int failure = is_saved ? run_on_own_recording("finish", region.output, spool) : 0;
    close_own_recording(!is_saved);
    return failure;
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
    bool finishes = owns_region() && region.own;
    write_usage();
    struct spool_header *spool = session_stop_keeping_spool();
    region.is_started = false;
    return_to_outer_recording();
    saving->spool = spool;
    if (!finishes)
        hosting_leave();
    if (finishes)
        unsaved = saving;
    else if (spool)
        spool_close(spool);
    return 0;
}

static bool is_shared_enough(const struct recording_settings *wanted)
{
    const struct recording_settings *present = &region.plan.settings;
    uint32_t meters =
        present->meters | (present->meters & METER_BIT(METER_WALL) ? METER_BIT(METER_CPU) : 0);
    return !(wanted->meters & ~meters) &&
           (!(wanted->meters & ~CLOCKED_METERS) ||
            (wanted->is_exact == present->is_exact && wanted->call_clock == present->call_clock));
}

/* Samples go on in a new spool. What other modes keep in memory would be lost. */
static int widen_sharing(const struct recording_settings *wanted)
{
    struct recording_settings *settings = &region.plan.settings;
    if ((settings->meters & ~CLOCKED_METERS) || (wanted->meters & METER_BIT(METER_CALLS)) ||
        has_outer_recording() || check_heap(wanted))
        return failure_set(EBUSY, "other threads are being profiled in a mode that this one cannot "
                                  "join; give them all the same options, or wait for them to end");
    session_stop();
    settings->meters |= wanted->meters;
    settings->is_exact = wanted->is_exact;
    settings->interval = wanted->interval;
    region.own->settings = *settings;
    int failure = session_start(region.folder);
    return failure ? region_explain_start_failure(failure) : 0;
}

static int start_sharing(struct recording_settings settings, const char *output)
{
    find_outer_recording();
    /* An outer recording may have the spool too, and wants every thread. */
    settings.thread_profile = !has_outer_recording();
    /* So that no command takes its folder for that profile's. */
    struct text name = text_over(region.output, sizeof region.output);
    text_add(&name, output);
    text_add(&name, ".shared");
    region.ending = REGION_SHARED;
    region.is_hosted = false;
    region.users = region.uses = 0;
    region.owner = SYSTEM_CALL(SYS_getpid);
    int failure = start_own_recording(false, &settings);
    region.is_started = !failure;
    return failure;
}

int region_share(const struct recording_settings *settings, const char *output, uint32_t *number)
{
    leave_inherited_sharing();
    if (region.is_started && region.ending != REGION_SHARED)
        return failure_set(EALREADY, "a profile is being recorded already; call chiri_stop first");
    chiri_register_thread();
    int failure = !region.is_started           ? start_sharing(*settings, output)
                  : is_shared_enough(settings) ? 0
                                               : widen_sharing(settings);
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
    return_to_outer_recording();
    if (region.own)
        close_own_recording(true);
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
    return owns_region() && region.own ? run_on_own_recording("snapshot", output, session->spool)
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
    return chiri_is_started() && owns_region() && region.own ? region.output : NULL;
}

/* A priority puts this after the session's own destructor, which settles the last samples. Other
 * threads run on, so the session stays. */
__attribute__((destructor(101))) static void finish_at_exit(void)
{
    if (!(owns_region() || unsaved) || region_lock() != 0)
        return;
    write_usage();
    if (owns_region() && region.own)
        finish_own_recording(session->epoch ? session->spool : NULL);
    region_unlock(0, errno);
}
