/* The files that running processes have mapped. Each is opened as soon as its mapping is known,
 * and held until chiri ends, so that it can be read when it has been deleted or its container is
 * gone. */
#ifndef TOOL_PROCESS_LIVE_FILES_H
#define TOOL_PROCESS_LIVE_FILES_H

#include <sys/stat.h>

#include "tool/process/perf_record.h"

/* A path by which chiri can reach the file that was mapped from `path`, for the caller to free; or
 * NULL. */
char *live_files_locate(pid_t thread, const struct perf_mapping *record, const char *path,
                        struct stat *status);

/* The file of a mapping, or NULL for generated code. `thread` is any of the process's. */
struct mapped_file *live_files_get(struct mapped_files *files, pid_t thread,
                                   const struct perf_mapping *record);

#endif
