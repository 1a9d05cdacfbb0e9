/* The recording that a region makes for itself, or joins by hosting.h. Call with the region's lock.
 * The results are those of the API. */
#ifndef AGENT_API_OWN_RECORDING_H
#define AGENT_API_OWN_RECORDING_H

#include "chiri/chiri.h"
#include "common/spool/format.h"

/* These start the session too. `output` is absolute, and stays valid until the recording ends. */
int own_recording_start(const struct recording_settings *settings, const char *output,
                        bool is_paused);
int own_recording_start_hosted(const struct recording_settings *settings, const char *const *words,
                               bool is_paused);

/* Makes sure that it measures at least what is `wanted`. */
int own_recording_widen(const struct recording_settings *wanted);

/* `spool` is NULL if this process has none. */
int own_recording_snapshot(const char *output, struct spool_header *spool);
int own_recording_finish(struct spool_header *spool);
void own_recording_discard(void);

#endif
