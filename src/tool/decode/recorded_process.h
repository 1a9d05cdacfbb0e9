/* The recording that a running process takes part in. */
#ifndef TOOL_DECODE_RECORDED_PROCESS_H
#define TOOL_DECODE_RECORDED_PROCESS_H

#include <sys/types.h>

#include "tool/util/error.h"

/* Its folder, for the caller to free; or NULL with the reason. It is found among the process's
 * mappings, which a new title or a cleared environment leave as they are. */
char *recorded_process_folder(pid_t pid, struct error *error);

#endif
