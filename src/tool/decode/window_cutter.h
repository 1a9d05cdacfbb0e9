/* Cuts a recording into windows. How far it has come is kept in the recording's folder, so that
 * after a crash another process can save the open window, and nothing twice. */
#ifndef TOOL_DECODE_WINDOW_CUTTER_H
#define TOOL_DECODE_WINDOW_CUTTER_H

#include "common/spool/recording.h"
#include "tool/model/profile.h"

struct window_cutter;

/* Goes on from the last window that was cut from this recording. */
struct window_cutter *window_cutter_open(const char *folder, const struct recording *recording);
/* NULL is allowed. */
void window_cutter_free(struct window_cutter *cutter);

struct decoder *window_cutter_decoder(struct window_cutter *cutter);

/* Adds the open window, up to now, to `profile`, and finishes that. Before the next call, the
 * window is either closed or reopened. */
bool window_cutter_read(struct window_cutter *cutter, const char *folder,
                        const struct recording *recording, bool is_last, struct profile *profile,
                        struct error *error);

/* Writes what was read as a file in the recording's output folder, and keeps that folder to its
 * size. Returns its path for the caller to free, or NULL. */
char *window_cutter_save(struct window_cutter *cutter, const struct recording *recording,
                         const struct profile *profile, struct error *error);

/* The next window begins where this one ended. Spools and files that it will not need are given up.
 */
void window_cutter_close(struct window_cutter *cutter, const char *folder,
                         struct recording *shared);

/* For a window that could not be saved: the next reading has all of it again. */
void window_cutter_reopen(struct window_cutter *cutter);

#endif
