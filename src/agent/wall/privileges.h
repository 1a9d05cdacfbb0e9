/* Whether the watcher still has the privileges of one of the program's threads, and no others. The
 * kernel keeps users, groups, capabilities and seccomp filters for each thread, and libc changes
 * them only in the threads that it knows. For the watcher alone. */
#ifndef AGENT_WALL_PRIVILEGES_H
#define AGENT_WALL_PRIVILEGES_H

#include <stdbool.h>
#include <stdint.h>

enum privileges_verdict {
    PRIVILEGES_SAME,
    PRIVILEGES_CHANGED,
    PRIVILEGES_NEW_FILTER, /* of seccomp, which the agent has not read */
    PRIVILEGES_NO_THREADS, /* the program has none left */
    PRIVILEGES_UNKNOWN,    /* without /proc */
};

/* Hashes of the root folder, and of lines of /proc/self/task/TID/status. */
struct privileges {
    uint64_t root;
    uint64_t credentials;
    uint64_t filters;
    bool has_ended;
};

/* At first, only `model` is set. */
struct privileges_check {
    uint32_t model; /* the thread to compare with; when it has ended, any other will do */
    struct privileges own;
    enum privileges_verdict verdict;
};

enum privileges_verdict privileges_compare(struct privileges_check *check);

#endif
