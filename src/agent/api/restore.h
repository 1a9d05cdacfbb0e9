/* For a process that is its own recorder, and whose folder the program has deleted. */
#ifndef AGENT_API_RESTORE_H
#define AGENT_API_RESTORE_H

#include "common/spool/spool.h"

/* If the spool's file is gone from `folder`, writes it and the recording from their mappings to a
 * new folder, together with the spools that are left. Returns the new recording, which the caller
 * leaves; or NULL if there is no need or no room. */
struct recording *restore_if_deleted(const char *folder, const struct recording *recording,
                                     const struct recording *plan, struct spool_header *spool,
                                     char new_folder[static PATH_MAX]);

#endif
