/* A program's arguments as profiles keep them: as they could be typed again, with their secrets
 * masked, and ending in "..." if they did not fit. Async-signal-safe. */
#ifndef COMMON_BASE_COMMAND_LINE_H
#define COMMON_BASE_COMMAND_LINE_H

#include "common/base/secrets.h"

enum { COMMAND_LINE_BYTES = 2048 };

/* `words` ends with NULL. */
void command_line_from_words(char line[static COMMAND_LINE_BYTES], char *const *words);

/* From `size` bytes of /proc/PID/cmdline, which a NUL follows. */
void command_line_from_proc(char line[static COMMAND_LINE_BYTES], const char *bytes, size_t size);

/* Whether such bytes are a title that the process has set, as setproctitle does. */
bool command_line_is_title(const char *bytes, size_t size, const char *program);

/* What a process goes by: its title, or else its command line without the program's folder. One
 * that is too long first loses a compiler's -I, -D, -L and -W, so that it keeps the names of files.
 * An argument that has one of its environment's secrets is masked. */
void command_line_name_process(char line[static COMMAND_LINE_BYTES], const char *bytes, size_t size,
                               const char *program, struct environment_block environment);

#endif
