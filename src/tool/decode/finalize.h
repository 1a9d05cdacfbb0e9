/* Turns a recording's spools into a profile, naming each distinct address once. */
#ifndef TOOL_DECODE_FINALIZE_H
#define TOOL_DECODE_FINALIZE_H

#include "common/spool/recording.h"
#include "tool/decode/progress.h"
#include "tool/model/profile.h"

/* Adds to `profile` and finishes it. What is damaged or was lost becomes a note. `progress` may be
 * NULL. */
bool finalize_folder(const char *folder, const struct recording *recording, struct profile *profile,
                     progress_function *progress, struct error *error);

#endif
