/* Runs the chiri command that belongs to this library, which turns recordings into profiles. The
 * program sees no SIGCHLD and no child of its own, and the agent stays out of the command. */
#ifndef AGENT_API_COMMAND_H
#define AGENT_API_COMMAND_H

#include <stdbool.h>

/* chiri VERB -o OUTPUT FOLDER. With the region's lock; the result is that of the API. */
int command_run(const char *verb, const char *output, const char *folder);

/* Starts chiri with `words`, which end with NULL, as the command of common/spool/host.h. It gets
 * `socket` and the program's standard error. There is one at a time, until command_release(). */
int command_start(const char *const *words, int socket);
/* `has_ended` says that it has closed its socket, so that waiting for it takes no time. */
void command_release(bool has_ended);

#endif
