/* Takes over from a spool what the one that replaces it needs. Nobody else may be writing to
 * either. Async-signal-safe. */
#ifndef COMMON_SPOOL_MOVE_H
#define COMMON_SPOOL_MOVE_H

#include "common/spool/used_names.h"
#include "common/spool/writer.h"

struct spool_move {
    struct spool_header *from;
    struct spool_header *to;
    uint8_t *is_thread_needed; /* by number */
    size_t thread_limit;
    struct used_names names;
    /* Of generated code. Without levels no old stack needs it, and the observer stores it anew. */
    bool keeps_bytes;
    const struct record_head *title; /* the latest, or NULL */
    bool has_recycled_names;         /* for the agent's features */
    spool_ref spare_tally;           /* in no list: what is added to it is lost */
};

/* Copies the definitions into `to`, which is new. If that fails, `from` can go on as it was.
 * Otherwise it can only be read from here on, and spool_move_finish() must follow. */
bool spool_move_begin(struct spool_move *move, struct spool_header *from, struct spool_header *to);

void spool_move_writer(struct spool_move *move, struct spool_writer *writer);

/* The same stack or set of labels in the new spool. 0 for 0, and when there is no room. */
spool_ref spool_move_node(struct spool_move *move, spool_ref node);

/* The tally with the same key in the new spool; without room, the spare one. `carry` is called once
 * for each, to set the values that go on; the others are 0. */
spool_ref spool_move_tally(struct spool_move *move, struct spool_tally *tally,
                           void (*carry)(const struct spool_tally *from, struct spool_tally *to));

/* From here on, readers take the new spool for the old one's continuation. */
void spool_move_finish(struct spool_move *move);

#endif
