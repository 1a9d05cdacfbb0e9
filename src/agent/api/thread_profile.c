#include "agent/api/thread_profile.h"

#include <errno.h>
#include <sys/resource.h>

#include "agent/api/command.h"
#include "agent/api/failure.h"
#include "agent/api/folders.h"
#include "agent/api/options.h"
#include "agent/api/usage.h"
#include "agent/runtime/labels.h"
#include "common/base/system_call.h"
#include "common/spool/api.h"

struct thread_profile {
    long owner; /* the process */
    struct thread *thread;
    _Atomic int holders; /* its block, and a snapshot: a finalizer may discard it meanwhile */
    bool is_discarded;
    struct name *label;
    uint32_t first_spool;
    struct usage usage;
    struct recording *recording; /* forks do not get the mapping */
    struct recording plan;
    char folder[PATH_MAX];
    char output[PATH_MAX];
};

static struct thread_profile *own_profile(void)
{
    return current_thread ? current_thread->profile : NULL;
}

bool thread_profile_is_started(void)
{
    const struct thread_profile *own = own_profile();
    return own && own->owner == SYSTEM_CALL(SYS_getpid);
}

void thread_profile_set_paused(bool is_paused)
{
    struct thread_profile *own = own_profile();
    own->recording->was_paused |= is_paused;
    current_thread->labels[labels_own_slots[OWN_LABEL_PROFILE]] = is_paused ? NULL : own->label;
}

/* A name of its own among those of the session. */
static struct name *make_label(uint32_t number)
{
    char bytes[16];
    struct text text = text_over(bytes, sizeof bytes);
    text_add_number(&text, number, 10);
    struct name *key = names_intern(THREAD_PROFILE_KEY, strlen(THREAD_PROFILE_KEY));
    return thread_self() && labels_take_own_slot(OWN_LABEL_PROFILE, key)
               ? names_intern(bytes, text.size)
               : NULL;
}

static int make_recording(struct thread_profile *profile, struct recording_settings settings,
                          uint32_t number)
{
    profile->label = make_label(number);
    if (!profile->label)
        return failure_set(ENOMEM, "chiri got no memory for the profile; raise ulimit -v");
    settings.thread_profile = profile->label->number;
    settings.period_ns = session->settings.period_ns;
    settings.interval = session->settings.interval;
    int failure;
    profile->recording = recording_create(&settings, profile->output, profile->folder, &failure);
    if (!profile->recording)
        return failure_to_store(failure);
    SYSTEM_CALL(SYS_madvise, profile->recording, sizeof *profile->recording, MADV_DONTFORK);
    profile->plan = *profile->recording;
    folders_describe_command(&profile->plan);
    return 0;
}

static int start_locked(struct thread_profile *profile, const struct chiri_options *given)
{
    struct chiri_options options;
    struct recording_settings settings;
    uint32_t number;
    int failure = options_read(given, &options, &settings);
    if (failure || (failure = options_find_output(options.output, profile->output)) ||
        (failure = region_share(&settings, profile->output, &number)))
        return failure;
    if ((failure = make_recording(profile, settings, number))) {
        region_unshare();
        return failure;
    }
    profile->owner = SYSTEM_CALL(SYS_getpid);
    profile->first_spool = session->spool->number;
    profile->usage = usage_start(RUSAGE_THREAD);
    profile->holders = 1;
    profile->thread = current_thread;
    current_thread->profile = profile;
    thread_profile_set_paused(options.flags & CHIRI_PAUSED);
    return 0;
}

int thread_profile_start(const struct chiri_options *given, struct thread_profile **started)
{
    if (thread_profile_is_started())
        return failure_set(EBUSY, "this thread is being profiled already; end that profile first");
    struct thread_profile *profile = system_map_zeroes(sizeof *profile);
    if (!profile)
        return failure_set(ENOMEM, "chiri got no memory for the profile; raise ulimit -v");
    int saved_errno = errno;
    int failure = region_lock();
    failure = failure ? failure : region_unlock(start_locked(profile, given), saved_errno);
    if (failure)
        system_unmap(profile, sizeof *profile);
    else
        *started = profile;
    return failure;
}

/* The spools of forks lie among them, but have nothing with the label. */
static int link_spools(struct thread_profile *profile)
{
    int failure = session->epoch ? 0 : ENOENT;
    for (uint32_t number = profile->first_spool; session->epoch && number <= session->spool->number;
         number++) {
        failure = folders_share_spool(session_folder(), profile->folder, number);
        profile->recording->image_count += !failure;
    }
    if (!failure || failure == EEXIST)
        failure = recording_save_plan(&profile->plan, profile->folder);
    return failure ? failure_to_store(failure) : 0;
}

struct saving {
    struct thread_profile *profile;
    bool is_last;
    char output[PATH_MAX];
    int failure;
    const char *message;
};

static int prepare_locked(struct saving *saving, const char *path)
{
    int failure = link_spools(saving->profile);
    if (saving->is_last)
        region_unshare();
    if (failure && saving->is_last)
        folders_remove(saving->profile->folder, saving->profile->recording);
    if (failure || !saving->is_last)
        return failure ? failure : options_find_output(path, saving->output);
    text_copy(saving->output, sizeof saving->output, path);
    return 0;
}

static void release(struct thread_profile *profile)
{
    if (--profile->holders > 0)
        return;
    if (profile->is_discarded)
        folders_remove(profile->folder, profile->recording);
    recording_leave(profile->recording);
    system_unmap(profile, sizeof *profile);
}

/* Without the lock, so that other threads may start and save meanwhile. */
static void write_file(void *state)
{
    struct saving *saving = state;
    struct thread_profile *profile = saving->profile;
    if (!saving->failure)
        saving->failure =
            command_run(saving->is_last ? "finish" : "snapshot", saving->output, profile->folder);
    saving->message = chiri_error();
    release(profile);
}

static int save(struct thread_profile *profile, const char *path, bool is_last,
                region_runner *runner)
{
    int saved_errno = errno;
    FEATURES_CALL(before_snapshot);
    struct saving saving = { profile, is_last, .failure = region_lock() };
    if (!saving.failure)
        saving.failure = region_unlock(prepare_locked(&saving, path), saved_errno);
    runner(write_file, &saving);
    return saving.failure ? failure_set(saving.failure, saving.message) : 0;
}

int thread_profile_snapshot(const char *path, region_runner *runner)
{
    struct thread_profile *own = own_profile();
    own->holders++;
    usage_write(&own->usage, &own->plan);
    return save(own, path, false, runner);
}

/* The state of a thread that has ended may serve another by now. */
static void take_from_thread(struct thread_profile *profile)
{
    struct thread *thread = profile->thread;
    struct name *label = profile->label;
    if (atomic_compare_exchange_strong(&thread->profile, &profile, NULL))
        __atomic_compare_exchange_n(&thread->labels[labels_own_slots[OWN_LABEL_PROFILE]], &label,
                                    NULL, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

int thread_profile_stop(region_runner *runner, bool *is_saved)
{
    struct thread_profile *profile = own_profile();
    *is_saved = thread_profile_is_started();
    if (!*is_saved)
        return 0;
    usage_write(&profile->usage, &profile->plan);
    take_from_thread(profile);
    return save(profile, profile->output, true, runner);
}

void thread_profile_discard(struct thread_profile *profile)
{
    int saved_errno = errno;
    if (profile->owner != SYSTEM_CALL(SYS_getpid) || region_lock() != 0)
        return;
    take_from_thread(profile);
    region_unshare();
    profile->is_discarded = true;
    release(profile);
    region_unlock(0, saved_errno);
}

/* In the child of a fork, the thread is no longer the one that was asked for. */
static void forget_profile(void)
{
    if (own_profile())
        take_from_thread(own_profile());
}

static const struct feature thread_profile_feature = { .id = FEATURE_API,
                                                       .forget_other_threads = forget_profile };
REGISTRY_ADD(chiri_features, thread_profile_feature);
