/* Programs move their code onto huge pages by copying it to other memory at the same address. The
 * mapping then names no file, but the code is still that of the program or library around it. */
#ifndef TOOL_PROCESS_MOVED_CODE_H
#define TOOL_PROCESS_MOVED_CODE_H

#include <sys/types.h>

#include "tool/process/perf_record.h"

/* Visits each stretch of such code in a running process, as the mapping that it has replaced. */
void moved_code_each(pid_t thread,
                     void (*visit)(void *context, const struct perf_mapping *original,
                                   bool is_program),
                     void *context);

#endif
