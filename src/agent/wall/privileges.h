/* Whether the watcher still has the privileges of one of the program's threads, and no others. The
 * kernel keeps users, groups, capabilities and seccomp filters for each thread, and libc changes
 * them only in the threads that it knows. For the watcher alone. */
#ifndef AGENT_WALL_PRIVILEGES_H
#define AGENT_WALL_PRIVILEGES_H

#include <stdint.h>

enum privileges_verdict {
    PRIVILEGES_SAME,
    PRIVILEGES_CHANGED,
    PRIVILEGES_NEW_FILTER, /* of seccomp, which the agent has not read */
    PRIVILEGES_NO_THREADS, /* the program has none left */
    PRIVILEGES_UNKNOWN,    /* without /proc */
};

/* Compares with the thread `*model`. If that has ended, any other will do, and becomes the model.
 */
enum privileges_verdict privileges_compare(uint32_t *model);

#endif
