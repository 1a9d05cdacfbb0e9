#include "agent/api/outer.h"

#include <errno.h>

#include "agent/api/failure.h"
#include "agent/api/folders.h"
#include "agent/runtime/lifecycle.h"
#include "agent/runtime/thread.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"
#include "common/spool/recorder.h"

static struct {
    struct recording *recording;
    char folder[PATH_MAX];
    bool has_only_regions;
} outer;

static void note(bool is_warning, const char *text)
{
    struct thread *thread = thread_enter();
    if (thread) {
        writer_note(&thread->writer, is_warning, text);
        thread_leave(thread);
    }
}

void outer_find(void)
{
    int failure;
    if (!outer.recording && session->epoch) {
        text_copy(outer.folder, sizeof outer.folder, session_folder());
        outer.recording = recording_join(outer.folder, &failure);
    }
}

const struct recording *outer_recording(void)
{
    return outer.recording && !outer.recording->is_stopped ? outer.recording : NULL;
}

void outer_return(void)
{
    if (outer_recording() && !outer.has_only_regions)
        session_start(outer.folder);
}

static bool measures_as_outer(const struct recording_settings *settings)
{
    const struct recording_settings *theirs = &outer.recording->settings;
    return settings->meters == theirs->meters && settings->is_exact == theirs->is_exact &&
           settings->call_clock == theirs->call_clock;
}

int outer_start_region(const struct chiri_options *options,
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
        return failure_to_store(failure);
    outer.has_only_regions = true;
    note(false,
         "the program calls chiri_start, so the profile has only the regions that it marked");
    if (options->modes && !measures_as_outer(settings))
        note(true, "chiri_start asked for other modes, but those of chiri record apply; give it "
                   "the same with -m, or give chiri_start an output of its own");
    return 0;
}

uint32_t outer_leave(const struct recording_settings *settings)
{
    bool shares = outer_recording() && session->epoch && measures_as_outer(settings);
    if (outer_recording()) {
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

struct shared_spool {
    const char *folder;
    uint32_t number;
};

/* The link is for other commands, and the descriptor in case the program deletes the link. */
static void share_spool(void *argument)
{
    const struct shared_spool *spool = argument;
    int descriptor = spool_open_file(spool->folder, spool->number);
    int failure = folders_share_spool(spool->folder, outer.folder, spool->number);
    if (descriptor >= 0) {
        recorder_hand_over(outer.folder, &outer.recording->descriptors_in_flight,
                           RECORDER_HOLD_SPOOL, spool->number, descriptor);
        SYSTEM_CALL(SYS_close, descriptor);
    }
    if (failure && failure != ENOENT) {
        outer.recording->lost_image_errno = failure;
        outer.recording->lost_images++;
    }
}

void outer_share_spool(const char *folder, uint32_t number)
{
    private_files_run(share_spool, &(struct shared_spool){ folder, number });
}
