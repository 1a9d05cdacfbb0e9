/* The threads that the watcher looks at. Async-signal-safe. */
#ifndef AGENT_WALL_WATCHES_H
#define AGENT_WALL_WATCHES_H

#include "agent/runtime/thread.h"
#include "common/wall/ledger.h"

struct stand_in;

/* Never freed, so that a walk along the list needs no lock. Whoever holds one has its ledger alone,
 * and keeps a thread that has joined the session from ending. */
struct watch {
    struct watch *next;
    _Atomic uint32_t state;
    _Atomic uint32_t tid; /* 0 while it is free */
    _Atomic int64_t due_ns;
    _Atomic uintptr_t thread_pointer;
    const struct thread *subject; /* NULL until the ledger is open */
    struct ledger ledger;
    struct spool_writer writer; /* under the subject's number */
    uint32_t stack_generation;  /* of the last wait's stack */
    bool is_unjoined;           /* the subject is a stand-in: see unjoined.h */
    struct stand_in *stand_in;  /* stays for the next use */
};

struct watch *watches_first(void);
int64_t watches_count(void);

/* A new watch of thread `tid`, which the caller holds; or NULL. watches_find() sees it at once. */
struct watch *watches_claim(uint32_t tid);
/* A watch of that thread other than `except`, or NULL. It is not held, and may change. */
struct watch *watches_find(uint32_t tid, const struct watch *except);

bool watches_try_to_hold(struct watch *watch);
/* Waits for the holder. False for one that is free. */
bool watches_hold(struct watch *watch);
void watches_release(struct watch *watch);
/* In place of watches_release(). */
void watches_free(struct watch *watch);

/* Between sessions. */
void watches_free_all(void);

#endif
