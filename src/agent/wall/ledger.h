/* The account of one thread's time off the processor.
 *
 * The clocks give its amount exactly: elapsed time less CPU time. Looks at the thread tell where it
 * went. A thread whose CPU clock has not moved is where it was, which costs one system call. */
#ifndef AGENT_WALL_LEDGER_H
#define AGENT_WALL_LEDGER_H

#include "agent/runtime/thread.h"
#include "common/spool/wall.h"

struct ledger {
    const struct thread *subject;
    struct spool_writer writer; /* under the subject's number */
    int64_t looked_ns;
    int64_t cpu_ns;
    int64_t owed_ns;       /* off the processor, and not yet charged */
    int64_t ready_paid_ns; /* against the kernel's count of time spent ready to run */

    /* As of the subject's last sample. */
    struct {
        int64_t off_ns; /* its elapsed time less its CPU time, plus the readiness paid since */
        long wait_count;
    } sampled;

    bool is_blocked; /* at the last look */
    bool is_hidden;  /* the kernel would not say */
    int64_t blocked_since_ns;
    spool_ref wait_stack;         /* of the last wait seen, without its kind */
    enum wait_kind captured_kind; /* as its system call and its stack show it */
    enum wait_kind wait_kind;     /* as the features last explained it */
    spool_ref wait_labels;
    uint32_t wait_generation;
    int64_t unwritten_ns; /* charged to that wait */
    int64_t wait_cpu_ns;  /* the CPU clock during it */
};

/* `has_past`: it may have been ready to run before now, which takes a file to ask. */
void ledger_open(struct ledger *ledger, const struct thread *subject, bool has_past);

/* `watcher` is the calling thread's state, which need not be inside the agent. False when the
 * subject has ended. */
bool ledger_look(struct ledger *ledger, struct thread *watcher);

/* On the subject itself, just after a sample. Async-signal-safe. */
void ledger_note_sample(struct ledger *ledger);

/* Writes all that is owed, from any thread. `was_unwatched`: no watcher has looked for some time,
 * so where a thread that has run went on to wait is not known. */
void ledger_settle(struct ledger *ledger, bool was_unwatched);

void ledger_move(struct ledger *ledger, struct spool_move *move);

#endif
