/* Reads a source file that a profile names. */
#ifndef TOOL_DISASM_SOURCE_FILE_H
#define TOOL_DISASM_SOURCE_FILE_H

#include "tool/util/buffer.h"

/* Appends the file to `text`. The path comes from outside, so anything but a regular file of a
 * modest size is refused. `modified_ns` may be NULL. */
bool source_file_read(const char *path, struct buffer *text);

#endif
