/* Who held the locks that threads waited for. */
#ifndef TOOL_ANALYSIS_HOLDERS_H
#define TOOL_ANALYSIS_HOLDERS_H

#include "tool/model/profile.h"

#define HOLDER_UNKNOWN "[unknown holder]"
#define LABEL_HOLDER "holder"

/* For each stack, the frame by which a holder with that stack goes: its innermost one of the
 * program's own code, or else the last that says what went on. The caller frees the array. */
frame_id *holders_frames(const struct profile *profile);

/* Whether the sample is a wait for a lock that another thread holds, known or not. */
bool holders_is_contention(const struct profile *profile, const struct sample *sample);

/* Of the default metric, over those. */
int64_t holders_total(const struct profile *profile);

/* Gives each wait that has a holder the label LABEL_HOLDER, with the name of that frame's function,
 * so that filters and the page know it. */
void holders_add_labels(struct profile *profile);

/* Fails, and says how to record them, for a profile that names no holders. */
bool holders_require(const struct profile *profile, struct error *error);

#endif
