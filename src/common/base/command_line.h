/* A program's arguments as profiles keep them: as they could be typed again, with their secrets
 * masked, and ending in "..." if they did not fit. Async-signal-safe. */
#ifndef COMMON_BASE_COMMAND_LINE_H
#define COMMON_BASE_COMMAND_LINE_H

#include "common/base/compiler.h"

enum { COMMAND_LINE_BYTES = 2048 };

/* `words` ends with NULL. */
void command_line_from_words(char line[static COMMAND_LINE_BYTES], char *const *words);

/* From `size` bytes of /proc/PID/cmdline, which a NUL follows. */
void command_line_from_proc(char line[static COMMAND_LINE_BYTES], const char *bytes, size_t size);

#endif
