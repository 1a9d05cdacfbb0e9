/* The program's anonymous mappings, which unlike blocks can be given back in parts. A lock guards
 * them and their tallies, so these are for a thread inside the agent. Ranges are whole pages. */
#ifndef AGENT_HEAP_MAPPINGS_H
#define AGENT_HEAP_MAPPINGS_H

#include "agent/heap/balance.h"

enum mapping_use {
    MAPPING_NONE,
    MAPPING_USED,     /* counts in full */
    MAPPING_SPARSE,   /* counts by its resident pages */
    MAPPING_RESERVED, /* counts once it is made writable */
    MAPPING_STACK,    /* does not count */
};

struct address_range {
    uintptr_t start;
    uintptr_t end;
};

/* For any thread at any time: the sequence number of the next mapping. */
uint64_t mappings_sequence(void);
extern _Atomic size_t mappings_sparse_count __attribute__((visibility("hidden")));

/* Replaces what was there. Only a mapping that counts needs a tally. */
void mappings_add(struct account *account, struct address_range range, enum mapping_use use,
                  struct spool_tally *tally);
/* Frees what lies in `range` of the mappings that were added before `sequence`. Returns how that
 * was counted, or MAPPING_NONE. */
enum mapping_use mappings_remove(struct account *account, struct address_range range,
                                 uint64_t sequence);

/* Whether making `range` writable would make some of it count. */
bool mappings_would_count(struct address_range range);
/* It has become writable, and is allocated for `tally`; or, with NULL, it has become inaccessible.
 */
void mappings_protect(struct account *account, struct address_range range,
                      struct spool_tally *tally);
void mappings_exclude_stack(struct account *account, struct address_range range);

/* Brings the sparse mappings in `range` up to date. */
void mappings_measure(struct account *account, struct address_range range);
/* The same for all, but only so often that it costs little. */
void mappings_measure_if_due(struct account *account);

/* For when no other thread uses them. */
void mappings_retally(struct spool_tally *(*map)(struct spool_tally *tally, void *context),
                      void *context);
void mappings_clear(void);

#endif
