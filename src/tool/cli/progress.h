/* A line on standard error that shows long work going on. */
#ifndef TOOL_CLI_PROGRESS_H
#define TOOL_CLI_PROGRESS_H

#include "tool/decode/progress.h"

/* NULL when standard error is no terminal. It stays silent for the first half second. */
progress_function *progress_for_terminal(void);

#endif
