/* Turns a recording's spools into profiles, naming each distinct address once. */
#ifndef TOOL_DECODE_FINALIZE_H
#define TOOL_DECODE_FINALIZE_H

#include "common/spool/recording.h"
#include "tool/decode/progress.h"
#include "tool/decode/spool_stream.h"
#include "tool/decode/window.h"
#include "tool/model/profile.h"

/* Keeps its place in each spool, and the symbols that it has read, from one profile to the next. */
struct decoder;

struct decoder *decoder_create(void);
void decoder_free(struct decoder *decoder);
struct spool_stream *decoder_stream(struct decoder *decoder);

/* Adds to `profile` what has been recorded since the last call, and finishes it. Levels, such as
 * live bytes, are given as they stand. The recording may be going on. What is damaged or was lost
 * becomes a note. `progress` may be NULL. */
bool decoder_read(struct decoder *decoder, const char *folder, const struct recording *recording,
                  struct profile *profile, progress_function *progress, struct error *error);

/* The same as a window, which ends now: this sets its end. Its levels are those of the processes
 * that still run. */
bool decoder_read_window(struct decoder *decoder, const char *folder,
                         const struct recording *recording, struct window *window,
                         struct profile *profile, struct error *error);

/* The first read of a new decoder: all that has been recorded so far. */
bool finalize_folder(const char *folder, const struct recording *recording, struct profile *profile,
                     progress_function *progress, struct error *error);

#endif
