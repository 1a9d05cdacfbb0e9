#include "agent/api/own_recording.h"

#include <errno.h>

#include "agent/api/command.h"
#include "agent/api/failure.h"
#include "agent/api/folders.h"
#include "agent/api/hosting.h"
#include "agent/api/outer.h"
#include "agent/api/restore.h"
#include "agent/heap/heap.h"
#include "agent/runtime/lifecycle.h"
#include "common/base/system_call.h"
#include "common/spool/recorder.h"

#define CLOCKED_METERS (METER_BIT(METER_CPU) | METER_BIT(METER_WALL))

static struct {
    struct recording *recording; /* forks do not get the mapping, or its lock */
    bool is_hosted;
    const char *output;
    struct recording plan;
    char folder[PATH_MAX];
} own;

static void close_own_recording(bool is_removed)
{
    recording_stop(own.recording);
    if (is_removed)
        folders_remove(own.folder, own.recording);
    recording_leave(own.recording);
    own.recording = NULL;
}

static int check_heap(const struct recording_settings *settings)
{
    if ((settings->meters & METER_BIT(METER_HEAP)) && !heap_sees_malloc())
        return failure_set(ENOTSUP,
                           "heap mode needs libchiri ahead of the allocator; link it before any "
                           "other, preload it, or run the program with chiri record -m heap");
    return 0;
}

int own_recording_start(const struct recording_settings *settings, const char *output,
                        bool is_paused)
{
    int failure = check_heap(settings);
    if (failure)
        return failure;
    own.output = output;
    own.is_hosted = false;
    own.recording = recording_create(settings, output, own.folder, &failure);
    if (!own.recording)
        return failure_to_store(failure);
    SYSTEM_CALL(SYS_madvise, own.recording, sizeof *own.recording, MADV_DONTFORK);
    own.plan = *own.recording;
    folders_describe_command(&own.plan);
    recording_save_plan(&own.plan, own.folder);
    recording_set_paused(own.recording, is_paused);

    uint32_t shared_number = outer_leave(settings);
    own.recording->image_count = shared_number ? shared_number - 1 : 0;
    failure = session_start(own.folder);
    if (failure) {
        close_own_recording(true);
        outer_return();
        return failure_to_store(failure);
    }
    if (shared_number)
        outer_share_spool(own.folder, shared_number);
    return 0;
}

int own_recording_start_hosted(const struct recording_settings *settings, const char *const *words,
                               bool is_paused)
{
    const struct host_answer *hosted = NULL;
    int failure = check_heap(settings);
    if (failure || (failure = hosting_start(words, &hosted)))
        return failure;
    own.is_hosted = true;
    text_copy(own.folder, sizeof own.folder, hosted->text);
    own.recording = recording_join(own.folder, &failure);
    if (own.recording) {
        SYSTEM_CALL(SYS_madvise, own.recording, sizeof *own.recording, MADV_DONTFORK);
        recording_set_paused(own.recording, is_paused);
        /* Its spools are replaced and removed, so the outer recording cannot share them. */
        outer_leave(&(struct recording_settings){ 0 });
        if (!outer_recording())
            recorder_set_key(hosted->key);
        failure = session_start(own.folder);
        if (!failure)
            return 0;
        close_own_recording(false);
        outer_return();
    }
    hosting_finish();
    return failure_to_store(failure);
}

static int run_on_own_recording(const char *verb, const char *output, struct spool_header *spool)
{
    static char folder[PATH_MAX];
    struct recording *restored =
        spool && !own.is_hosted
            ? restore_if_deleted(own.folder, own.recording, &own.plan, spool, folder)
            : NULL;
    if (!restored)
        return command_run(verb, output, own.folder);
    int failure = command_run(verb, output, folder);
    if (!failure)
        folders_remove(folder, restored);
    if (output == own.output)
        folders_remove(own.folder, own.recording);
    recording_leave(restored);
    return failure;
}

int own_recording_snapshot(const char *output, struct spool_header *spool)
{
    return run_on_own_recording("snapshot", output, spool);
}

int own_recording_finish(struct spool_header *spool)
{
    if (own.is_hosted) {
        close_own_recording(false);
        return hosting_finish();
    }
    int failure = run_on_own_recording("finish", own.output, spool);
    close_own_recording(false);
    return failure;
}

void own_recording_discard(void)
{
    if (own.recording)
        close_own_recording(true);
}

static bool measures_enough(const struct recording_settings *wanted)
{
    const struct recording_settings *present = &own.plan.settings;
    uint32_t meters =
        present->meters | (present->meters & METER_BIT(METER_WALL) ? METER_BIT(METER_CPU) : 0);
    return !(wanted->meters & ~meters) &&
           (!(wanted->meters & ~CLOCKED_METERS) ||
            (wanted->is_exact == present->is_exact && wanted->call_clock == present->call_clock));
}

/* Samples go on in a new spool. What other modes keep in memory would be lost. */
int own_recording_widen(const struct recording_settings *wanted)
{
    if (measures_enough(wanted))
        return 0;
    struct recording_settings *settings = &own.plan.settings;
    if ((settings->meters & ~CLOCKED_METERS) || (wanted->meters & METER_BIT(METER_CALLS)) ||
        outer_recording() || !own.recording || check_heap(wanted))
        return failure_set(EBUSY, "other threads are being profiled in a mode that this one cannot "
                                  "join; give them all the same options, or wait for them to end");
    session_stop();
    settings->meters |= wanted->meters;
    settings->is_exact = wanted->is_exact;
    settings->interval = wanted->interval;
    own.recording->settings = *settings;
    int failure = session_start(own.folder);
    return failure ? failure_to_store(failure) : 0;
}
