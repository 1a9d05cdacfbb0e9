/* The recording of `chiri record`, if this process is in one. A process has one session at a time,
 * so a region with a file of its own takes the session over and gives it back. Any other becomes a
 * part of that recording, in place of the rest of the process's run. Call with the region's lock.
 */
#ifndef AGENT_API_OUTER_H
#define AGENT_API_OUTER_H

#include "chiri/chiri.h"
#include "common/spool/recording.h"

/* Call before a region replaces the session. */
void outer_find(void);

/* NULL when there is none, or it has stopped. */
const struct recording *outer_recording(void);

/* Starts a region that is a part of it. The result is that of the API. */
int outer_start_region(const struct chiri_options *options,
                       const struct recording_settings *settings);

/* Stops the session, for a region that will measure by `settings`. Returns the number under which
 * the outer recording is to have the region's spool too, or 0. */
uint32_t outer_leave(const struct recording_settings *settings);
void outer_share_spool(const char *folder, uint32_t number);

/* After a region's session has stopped. */
void outer_return(void);

#endif
