/* A chiri record that this process runs for itself: see common/spool/host.h. All with the region's
 * lock; the results are those of the API. */
#ifndef AGENT_API_HOSTING_H
#define AGENT_API_HOSTING_H

#include "common/spool/host.h"

/* `words` follow "chiri", and end with NULL. Sets `recording` to what is needed to join it. */
int hosting_start(const char *const *words, const struct host_answer **recording);

/* Ends the recording in all processes, and waits for the command to save it and exit. */
int hosting_finish(void);

/* For the child of a fork: the command no longer goes on for its sake. */
void hosting_leave(void);

#endif
