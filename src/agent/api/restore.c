#include "agent/api/restore.h"

#include <errno.h>
#include <string.h>

#include "agent/api/folders.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"

struct restoration {
    const char *folder;
    const struct recording *recording;
    const struct recording *plan;
    struct spool_header *spool;
    char *new_folder;
    struct recording *copy;
};

static void restore(void *state)
{
    struct restoration *job = state;
    uint32_t own_number = job->spool->number;
    int descriptor = spool_open_file(job->folder, own_number);
    if (descriptor >= 0)
        SYSTEM_CALL(SYS_close, descriptor);
    if (descriptor != -ENOENT)
        return;
    int failure;
    struct recording *copy = job->copy =
        recording_create(&job->plan->settings, job->plan->output, job->new_folder, &failure);
    if (!copy)
        return;
    memcpy(copy, job->recording, sizeof *copy);
    recording_save_plan(job->plan, job->new_folder);
    uint32_t missing = !spool_write_file(job->spool, job->new_folder);
    for (uint32_t number = own_number + 1; number <= copy->image_count; number++)
        missing += folders_share_spool(job->folder, job->new_folder, number) != 0;
    if (missing > copy->lost_images) {
        copy->lost_images = missing;
        copy->lost_image_errno = ENOENT;
    }
}

struct recording *restore_if_deleted(const char *folder, const struct recording *recording,
                                     const struct recording *plan, struct spool_header *spool,
                                     char new_folder[static PATH_MAX])
{
    struct restoration job = { folder, recording, plan, spool, new_folder, NULL };
    private_files_run(restore, &job);
    return job.copy;
}
