/* The images of one process and of its descendants, among those of a recording. */
#ifndef TOOL_DECODE_SPOOL_FAMILY_H
#define TOOL_DECODE_SPOOL_FAMILY_H

#include "tool/decode/spool_stream.h"

/* Sets `is_left_out` of the others. A process that has the first image, or none, as the recorder
 * itself, stands for all. */
void spool_family_choose(const stream_spool_list *images, pid_t pid);

#endif
