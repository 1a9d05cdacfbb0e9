/* The part of a ledger that places the time which its thread spends ready to run. */
#ifndef COMMON_WALL_READINESS_H
#define COMMON_WALL_READINESS_H

#include "common/wall/ledger_state.h"

/* Of what the kernel has counted since the last close look. */
struct counted_readiness {
    int64_t unwritten_ns; /* deducted from what is owed */
    int64_t passed_ns;    /* besides: the last wait has had it already */
    int64_t reserved_ns;  /* left for later, as undecided or too little for a sample */
    struct preemptions preemptions;
};

/* Before the thread is inspected, when it has run for `run_ns` since the last look. What may belong
 * to a wait that is yet to be seen is left unwritten. */
struct counted_readiness readiness_place(struct ledger *ledger, int64_t run_ns);
/* After it, unless the thread has ended. */
void readiness_place_rest(struct ledger *ledger, struct counted_readiness counted);

/* With `is_last` the time keeps the last wait's labels: whoever settles may be unable to write new
 * ones. */
void readiness_write(struct ledger *ledger, int64_t ns, bool is_last);
/* Time that neither a look nor the kernel's count explains. Where looks fail, it is a wait. */
void readiness_pay_unexplained(struct ledger *ledger, int64_t ns, bool is_last);
void readiness_settle(struct ledger *ledger);

/* Charges time in which the thread is known to have been ready to run, to its last sample. */
void readiness_note(struct ledger *ledger, int64_t ns);

/* At a look that needs none of the above, so that the log does not overrun. */
void readiness_read_switches(struct ledger *ledger);

#endif
