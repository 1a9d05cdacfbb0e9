/* What JITs say through function calls. It goes to the spool if there is one, and is kept for
 * sessions to come. Thread-safe, under a lock: not for signal handlers. */
#ifndef AGENT_JIT_JOURNAL_H
#define AGENT_JIT_JOURNAL_H

#include "common/spool/jit.h"
#include "common/spool/move.h"

/* The strings may be NULL. */
struct jit_load {
    struct jit_load_record fixed; /* the journal sets its time */
    const void *lines;            /* laid out as struct jit_line_row */
    bool do_offsets_end_rows;
    const char *name;
    const char *file;
    const char *module;
};

/* Returns 0, EINVAL or ENOMEM. Changes `load`. */
int journal_load(struct jit_load *load);
void journal_move(uint64_t key, uint64_t address);
void journal_unload(uint64_t key);

/* For the feature's hooks of the same names. */
void journal_start(bool is_forked);
void journal_move_writer(struct spool_move *move);
void journal_stop(void);

#endif
