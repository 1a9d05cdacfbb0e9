/* Downloads from the servers of DEBUGINFOD_URLS. Once they have been too slow, or the user has
 * pressed Ctrl-C, they are asked no more, and only what was downloaded earlier is found. */
#ifndef TOOL_SYMBOLS_DEBUG_SERVER_H
#define TOOL_SYMBOLS_DEBUG_SERVER_H

#include "tool/symbols/elf_file.h"

/* `kind` is "debuginfo" or "executable", and `name` says what the file is for. Returns its path in
 * the client's cache, for the caller to free; or NULL. */
char *debug_server_fetch(struct build_id build_id, const char *kind, const char *name);

/* A warning that says why the servers are asked no more, or NULL. */
const char *debug_server_failure(void);

/* `say` is told of each look-up that takes more than a second. */
void debug_server_report_to(void (*say)(const char *format, ...));

#endif
