/* What Valgrind said about a process. */
#ifndef TOOL_SOURCES_CALLGRIND_LOG_H
#define TOOL_SOURCES_CALLGRIND_LOG_H

#include "tool/util/buffer.h"

/* Appends the lines of the log at `path` that say why the process ended, each after a newline. */
void valgrind_log_explain(const char *path, struct buffer *output);

#endif
