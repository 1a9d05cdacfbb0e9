/* The source for a program that has started this command itself: see common/spool/host.h. */
#ifndef TOOL_SOURCES_AGENT_HOST_H
#define TOOL_SOURCES_AGENT_HOST_H

#include "tool/sources/launch/run.h"

extern const struct recorder host_source;

bool host_is_present(void);

/* Tells the host how the recording has ended; `error` is NULL if it was saved. False if nobody
 * listens any more. */
bool host_report_end(const struct error *error);

#endif
