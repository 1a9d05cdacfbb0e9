/* What the reader and the writer of callgrind's format agree on. */
#ifndef TOOL_FORMATS_CALLGRIND_H
#define TOOL_FORMATS_CALLGRIND_H

/* A file or an object that has no name. */
#define CALLGRIND_UNKNOWN "???"

/* A description. Readers take a call that was made 0 times for the caller's own cost, so sampled
 * calls are written as 1. */
#define CALLGRIND_UNCOUNTED "Calls: not counted; each is written as 1"

#endif
