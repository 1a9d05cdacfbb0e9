/* Recordings on disk: those in progress, and those that a killed recorder left behind. */
#ifndef TOOL_DECODE_FOLDER_H
#define TOOL_DECODE_FOLDER_H

#include <sys/types.h>

#include "common/spool/recording.h"
#include "tool/decode/progress.h"
#include "tool/model/profile.h"

/* A link in a recording's folder leads to the folder of Valgrind's files, which goes with it. */
#define FOLDER_COUNTS_LINK "counts"
#define FOLDER_COUNTS_PREFIX "chiri-counts-"

void folder_remove(const char *folder);
void folder_remove_counts(const char *folder);

bool folder_is_recording(const char *path);

/* On overlayfs, as in most containers, a mapping does not keep the recording's locks. There, this
 * tells whether another process has it mapped. */
bool folder_is_mapped_without_lock(const char *folder);

/* A copy of the shared counters, with the plan. */
bool folder_read_recording(const char *folder, struct recording *recording, struct error *error);

/* The profile of a recording as it stands; of one that is cut into windows, the open one. The
 * folder is left as it is. */
struct profile *folder_load(const char *folder, progress_function *progress, struct error *error);

/* The same, of one process and its descendants. */
struct profile *folder_load_family(const char *folder, pid_t pid, progress_function *progress,
                                   struct error *error);

/* Stops a recording, saves its profile as `output` (NULL: where it was meant to go), and removes
 * it. */
bool folder_finish(const char *folder, const char *output, progress_function *progress,
                   struct error *error);

/* The newest of this user's recordings for `output` whose recorder is gone, or NULL; the caller
 * frees it. Sets `is_newer` to whether it began after `output` was last written, or `output` is
 * a folder of windows. */
char *folder_find_abandoned(const char *output, bool *is_newer);

#endif
