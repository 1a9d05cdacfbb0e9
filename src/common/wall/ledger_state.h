/* What the parts of a ledger share. */
#ifndef COMMON_WALL_LEDGER_STATE_H
#define COMMON_WALL_LEDGER_STATE_H

#include "common/spool/writer.h"
#include "common/wall/switches.h"
#include "common/wall/wait.h"

enum {
    /* Another process sees a running thread's CPU time only as of the last tick. */
    LONGEST_TICK_NS = 10 * 1000 * 1000,
    /* Less than this share of a period off the processor is no sign of waiting. */
    NOTABLE_SHARE = 16,
};

struct thread_clocks {
    int64_t cpu_ns;
    uint64_t turns; /* on a processor; not needed where `cpu_ns` is exact */
};

/* The kernel's count for a thread, up to its last turn on a processor. */
struct readiness {
    int64_t ns; /* spent ready to run */
    uint64_t turns;
};

struct ledger;

/* The way to the thread. */
struct ledger_probe {
    int64_t clock_lag_ns;
    bool (*is_measuring)(struct ledger *ledger);
    /* False when the thread is gone. */
    bool (*read_clocks)(struct ledger *ledger, struct thread_clocks *clocks);
    /* Zeroes if that is not counted. */
    struct readiness (*read_readiness)(struct ledger *ledger);
    /* With switches_open(), where that is allowed and would tell the truth. */
    void (*open_switches)(struct ledger *ledger);
    enum sighting (*inspect)(struct ledger *ledger, struct blocked_call *call);
    /* Classifies the call too. The thread may wake meanwhile. */
    spool_ref (*capture)(struct ledger *ledger, struct blocked_call *call);
    struct wait_frame (*explain)(struct ledger *ledger, const struct blocked_call *call);
    spool_ref (*read_labels)(struct ledger *ledger);
    /* Of its last CPU sample. NULL: that is in another spool, and the decoder finds it. */
    spool_ref (*last_stack)(struct ledger *ledger);
    /* Under the thread's number. NULL when there is no spool. */
    struct spool_writer *(*writer)(struct ledger *ledger);
};

struct ledger {
    /* The owner sets these two. ledger_open() sets the next three, and the owner may backdate them.
     */
    const struct ledger_probe *probe;
    int64_t period_ns;
    int64_t looked_ns;
    struct thread_clocks clocks;
    int64_t ready_paid_ns; /* against the kernel's count of time spent ready to run */

    bool is_outdated; /* the owner's: the wait's stack is to be read again */

    int64_t still_ns; /* it had hardly run by then, though it was not looked at */
    bool was_woken_then;
    int64_t owed_ns;      /* off the processor, and not yet charged */
    int64_t readiness_ns; /* all that has been charged as such */
    uint64_t turns;       /* when the kernel's count was last read */
    bool is_blocked;      /* at the last look */
    bool is_hidden;       /* the kernel would not say */
    int64_t blocked_since_ns;

    /* Open only once the thread both waits and lacks a processor. The owner closes it. */
    struct switches switches;
    int64_t switches_due_ns; /* the `readiness_ns` before which it is not tried again */

    /* Of the last wait that was seen. */
    struct blocked_call call;
    struct wait_frame wait; /* as it was last explained */
    spool_ref wait_stack;   /* without that frame */
    spool_ref wait_labels;
    int64_t wait_cpu_ns; /* its clock during the wait */
    uint64_t wait_turns;
    int64_t unwritten_ns; /* charged to it */
};

/* Writes a sample of `ns` that ends at `end_ns`, and leaves the account as it is. */
void ledger_write(struct ledger *ledger, spool_ref stack, struct wait_frame wait, spool_ref labels,
                  int64_t ns, int64_t end_ns);

#endif
