/* Takes windows from a recording that is another's, and changes nothing in it. */
#ifndef TOOL_SOURCES_FOLLOW_H
#define TOOL_SOURCES_FOLLOW_H

#include "tool/sources/launch/run.h"

/* Gives `run->windows` what the process and its descendants record from now on, until it ends, or
 * the recording, or the run's duration, or SIGINT, SIGTERM or SIGHUP comes. Windows are no longer
 * than the run's. */
bool follow_recording(const struct run *run, const char *folder, pid_t pid, struct error *error);

#endif
