/* A recording of one thread has the spools of a whole process, and takes from them only what has
 * its label. */
#ifndef TOOL_DECODE_THREAD_PROFILE_H
#define TOOL_DECODE_THREAD_PROFILE_H

#include "tool/decode/reader.h"

/* Always true in any other recording. */
bool thread_profile_includes(const struct image *image, spool_ref labels);

#endif
