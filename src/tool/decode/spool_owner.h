/* The process that writes a spool, as this one sees it. */
#ifndef TOOL_DECODE_SPOOL_OWNER_H
#define TOOL_DECODE_SPOOL_OWNER_H

#include <sys/types.h>

#include "common/spool/format.h"

/* Its id in this process's namespace; 0 once it has ended. */
pid_t spool_owner_find(const struct spool_header *header);

#endif
