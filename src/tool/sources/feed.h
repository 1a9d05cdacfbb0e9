/* A recording that runs in a child process, and sends its windows as they are cut. The child deals
 * with the program and its signals just as `record` does, and the caller's screen never waits. */
#ifndef TOOL_SOURCES_FEED_H
#define TOOL_SOURCES_FEED_H

#include "tool/sources/launch/run.h"
#include "tool/util/buffer.h"

struct feed {
    pid_t pid;
    int socket; /* readable when feed_next() has something to give */
    int output; /* a file with what was meant for the terminal, or -1 */
    struct error error;
};

/* A single process that has the agent is followed in its spool, if that has `needed_meters`. With
 * `takes_terminal`, the child and the program get files in the terminal's place. */
bool feed_start(struct feed *feed, struct run *run, uint32_t needed_meters, bool takes_terminal,
                struct error *error);

/* Waits for a window, as a .chiri file has it. False once there are no more. */
bool feed_next(struct feed *feed, struct buffer *window);

/* Waits for the child, and writes the end of its output to standard error. Returns what `record`
 * would exit with; sets `error` if that is a failure of chiri's. */
int feed_finish(struct feed *feed, struct error *error);

#endif
