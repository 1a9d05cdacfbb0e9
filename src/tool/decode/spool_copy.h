/* A consistent copy of a spool that its process may still be writing, and what is new in it. Every
 * record in the copy is whole, and whatever an event or a tally refers to is defined there. */
#ifndef TOOL_DECODE_SPOOL_COPY_H
#define TOOL_DECODE_SPOOL_COPY_H

#include "common/base/cursor.h"
#include "common/spool/format.h"
#include "tool/util/buffer.h"
#include "tool/util/vector.h"

enum { TALLY_MAX_VALUES = 8 };

struct tally_values {
    int64_t items[TALLY_MAX_VALUES];
};

/* How far a spool has been read. All zeroes is its beginning. Its lists only grow, so a position in
 * one, counted from the oldest, stays the same. */
struct spool_place {
    VECTOR(uint32_t) chunk_bytes;
    VECTOR(struct tally_values) tallies;
    int64_t counters[COUNTER_COUNT];
    int64_t without_room[METER_COUNT][TALLY_SAMPLED_VALUES];
};

struct copied_chunk {
    spool_ref ref;
    uint32_t thread;
    /* Offsets among its records. Definitions count up to `size`, and events between the others. */
    uint32_t new_from;
    uint32_t new_until;
    uint32_t size;
};

struct copied_tally {
    frame_word key;
    spool_ref stack;
    int64_t created_ns;
    struct tally_values totals;
    struct tally_values changes; /* since the place */
};

struct spool_copy {
    /* Its sums without room and its counters of events are the changes since the place. */
    struct spool_header header;
    struct buffer bytes;
    VECTOR(struct copied_chunk) chunks;  /* oldest first */
    VECTOR(struct copied_tally) tallies; /* newest first */
    int64_t damaged_items;
};

/* False if the file is too short. */
bool spool_copy_read_header(int descriptor, struct spool_header *header);
bool spool_copy_is_spool(const struct spool_header *header);

/* `copy` has only the header, just read. Moves `place` to the end of what is new. */
void spool_copy_take(struct spool_copy *copy, int descriptor, struct spool_place *place);

/* Leaves only the definitions. */
void spool_copy_drop_events(struct spool_copy *copy);

struct cursor spool_copy_records(const struct spool_copy *copy, const struct copied_chunk *chunk);

void spool_copy_free(struct spool_copy *copy);
void spool_place_free(struct spool_place *place);

#endif
