/* The recorder's end of common/spool/recorder.h. It runs on a thread of its own, and holds every
 * spool open, so that a program that empties the temporary folder loses nothing. */
#ifndef TOOL_SOURCES_SERVER_H
#define TOOL_SOURCES_SERVER_H

#include "tool/sources/launch/run.h"

struct server;

/* Serves the run's recording, and sets its key. NULL if the system refuses:
 * processes then have only what they can open themselves. */
struct server *server_start(struct run *run);

/* Handles the requests that are waiting, and frees the server. If files of the recording have been
 * deleted, the run gets a new folder that has them all. */
void server_finish(struct server *server, struct run *run);

#endif
