/* How a process that has the agent lets `chiri record` watch its waits from outside, so that it
 * needs no thread for that. It takes a slot in the recording, and waits for no answer. Either side
 * may later leave the work to the agent's own thread. */
#ifndef COMMON_SPOOL_WATCH_SLOTS_H
#define COMMON_SPOOL_WATCH_SLOTS_H

#include <stdatomic.h>

#include "common/base/compiler.h"

enum { WATCH_SLOTS = 512, CONTENDED_MUTEXES = 4 };

/* See common/wall/contended.h. */
struct contended_mutexes {
    _Atomic uintptr_t addresses[CONTENDED_MUTEXES];
    _Atomic int64_t until_ns[CONTENDED_MUTEXES];
};

/* Where the agent keeps its threads' labels: two addresses in the process, and then offsets. */
struct label_layout {
    uintptr_t first_thread; /* a pointer */
    uintptr_t keys;         /* `count` pointers to names, taken in order */
    uint32_t count;
    uint32_t thread_next;
    uint32_t thread_is_claimed;
    uint32_t thread_tid;
    uint32_t thread_values; /* a pointer to a name for each key */
    uint32_t name_size;
    uint32_t name_bytes;
};

enum slot_state {
    SLOT_FREE,
    SLOT_CLAIMED, /* and being filled in */
    SLOT_OFFERED,
    SLOT_WATCHED,
    SLOT_REFUSED,   /* by the recorder, which cannot read the process */
    SLOT_WITHDRAWN, /* by the agent */
};

/* Only the recorder frees a slot. */
struct watch_slot {
    _Atomic uint32_t state;
    uint32_t pid;
    int64_t start_ns;
    int64_t start_cpu_ns; /* of the process's first thread */
    struct label_layout labels;
    struct contended_mutexes contended;
};

struct watch_slots {
    /* The id of the recorder's thread that watches, or 0. It is a robust futex, so the kernel
     * clears the id when that thread is killed. */
    _Atomic uint32_t watcher;
    _Atomic uint32_t offer_count;
    uint64_t pid_namespace; /* the recorder's, as an inode */
    struct watch_slot slots[WATCH_SLOTS];
};

#endif
