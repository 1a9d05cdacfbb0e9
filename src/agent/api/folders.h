/* What a process does to recordings' folders when it is its own recorder. */
#ifndef AGENT_API_FOLDERS_H
#define AGENT_API_FOLDERS_H

#include "common/spool/recording.h"

/* Sets the recording's command to that of this process. */
void folders_describe_command(struct recording *recording);

/* Makes a spool a part of a second recording too. Returns 0 or an errno. */
int folders_share_spool(const char *from, const char *to, uint32_t number);
void folders_remove(const char *folder, const struct recording *recording);

#endif
