/* Runs the chiri command that belongs to this library, which turns recordings into profiles. The
 * program sees no SIGCHLD and no child of its own, and the agent stays out of the command. */
#ifndef AGENT_API_COMMAND_H
#define AGENT_API_COMMAND_H

/* chiri VERB -o OUTPUT FOLDER. With the region's lock; the result is that of the API. */
int command_run(const char *verb, const char *output, const char *folder);

#endif
