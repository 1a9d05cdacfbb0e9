/* The account of one thread's time off the processor, kept by the agent or from outside.
 *
 * The clocks give its amount exactly: elapsed time less CPU time. Looks at the thread tell where it
 * went. A thread whose clocks have not moved is where it was. Async-signal-safe if the probe is. */
#ifndef COMMON_WALL_LEDGER_H
#define COMMON_WALL_LEDGER_H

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

/* Starts from now. `has_past`: it may have been ready to run before, which takes a file to ask. */
void ledger_open(struct ledger *ledger, bool has_past);

/* False when the thread has ended. */
bool ledger_look(struct ledger *ledger);

/* In place of a look at a blocked thread: by `until_ns`, nothing had run that could change its
 * wait.
 */
void ledger_note_still(struct ledger *ledger, int64_t until_ns);

/* The thread is known to have been woken at that time, since the last look. */
void ledger_note_woken(struct ledger *ledger, int64_t time_ns);

/* Charges time in which the thread is known to have been ready to run, to its last sample. */
void ledger_note_readiness(struct ledger *ledger, int64_t ns);

/* Writes a sample of `ns` that ends at `end_ns`, and leaves the account as it is. */
void ledger_write(struct ledger *ledger, spool_ref stack, struct wait_frame wait, spool_ref labels,
                  int64_t ns, int64_t end_ns);

/* Writes what has been charged to the wait in progress. */
void ledger_flush(struct ledger *ledger);

/* Writes all that is owed. `was_unwatched`: nobody has looked for some time, so where a thread that
 * has run went on to wait is not known. */
void ledger_settle(struct ledger *ledger, bool was_unwatched);

/* How long the next look at a blocked thread may wait, when it is one of `thread_count`. */
int64_t ledger_back_off_ns(const struct ledger *ledger, int64_t thread_count);

/* The pause after a round of looks that took `cost_ns` of CPU time. `round` counts them. */
int64_t ledger_pause_ns(int64_t period_ns, uint64_t round, int64_t cost_ns);

#endif
