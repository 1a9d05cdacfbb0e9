/* Opens a thread's files in /proc for its own process, which cannot after a change of user or of
 * root folder. */
#ifndef TOOL_SOURCES_TASK_FILES_H
#define TOOL_SOURCES_TASK_FILES_H

#include "common/spool/recorder.h"

/* Only for a thread of the process at the other end of `connection`. A descriptor, or -errno. */
int task_files_open_for_peer(int connection, uint32_t tid, enum task_file file);

#endif
