/* A region is what lies between chiri_start() and chiri_stop(). The results are those of the API.
 */
#ifndef AGENT_API_REGION_H
#define AGENT_API_REGION_H

#include "chiri/chiri.h"
#include "common/base/compiler.h"

enum region_ending {
    REGION_SAVED,
    REGION_DISCARDED, /* for a drop-in that writes files of its own from the spool */
};

int region_start(const struct chiri_options *given, enum region_ending ending);
/* Only ends a region that was started with the same `ending`. */
int region_stop(enum region_ending ending);
/* That of the present or last region, from before its session starts. */
enum region_ending region_ending(void);

#endif
