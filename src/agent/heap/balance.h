/* Keeps the spool's tallies, its peak and its curve current as blocks come and go. Lock-free and
 * async-signal-safe; for while the session cannot end. */
#ifndef AGENT_HEAP_BALANCE_H
#define AGENT_HEAP_BALANCE_H

#include "agent/heap/sampling.h"
#include "common/spool/move.h"

/* A thread's own. One sum for the whole heap would be contended, so a busy thread flushes its
 * changes only once they add up to a few kilobytes. */
struct account {
    struct spool_writer *writer; /* NULL for a caller without one, who flushes at once */
    int64_t pending_bytes;
    uint64_t changes;
};

/* NULL unless the balance is open. */
extern struct heap_totals *balance_totals __attribute__((visibility("hidden")));

/* Told of every change, on the thread that makes it, which is then inside the agent. */
typedef void balance_watcher(int64_t change_bytes, int64_t live_bytes);
extern _Atomic(balance_watcher *) balance_watching __attribute__((visibility("hidden")));

bool balance_open(struct spool_header *spool);
/* The next spool begins with what is live, which is its peak so far, and with nothing allocated. */
bool balance_prepare_move(struct spool_header *to);
void balance_move(struct spool_move *move);
spool_ref balance_move_tally(struct spool_move *move, struct spool_tally *tally);

void balance_open_account(struct account *account, struct spool_writer *writer);
void balance_flush(struct account *account);

/* Only on the tally's own thread. */
void balance_allocate(struct account *account, struct spool_tally *tally, struct weight weight);
/* On any. */
void balance_free(struct account *account, struct spool_tally *tally, struct weight weight);

/* For a mapping, which may yet turn out to be a stack. Its tally is written by one thread at a
 * time, whichever that is. Returns what balance_retract() needs. */
int64_t balance_map(struct account *account, struct spool_tally *tally, struct weight weight);
/* As if it had never been allocated. */
void balance_retract(struct account *account, struct spool_tally *tally, struct weight weight,
                     int64_t peak_number);

#endif
