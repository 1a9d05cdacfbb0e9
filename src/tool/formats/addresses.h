/* What the formats of gperftools, Go and jemalloc share: stacks of addresses, followed by the
 * process's memory map. */
#ifndef TOOL_FORMATS_ADDRESSES_H
#define TOOL_FORMATS_ADDRESSES_H

#include "tool/formats/import.h"
#include "tool/process/address_space.h"

struct address_reader {
    struct profile *profile;
    struct mapped_files files;
    struct address_space space;
    VECTOR(uint64_t) addresses; /* of one stack, leaf first */
};

/* Without a line of a map in `text`, every address is the program's. */
void addresses_read_map(struct address_reader *reader, const char *text, size_t size);
/* Reads the memory map, and ends `lines` before it. False if there is none. */
bool addresses_split_off_map(struct address_reader *reader, struct line_reader *lines);

/* Gives the sample of the addresses that were pushed, and empties their list. */
bool addresses_take_sample(struct address_reader *reader, uint32_t *sample, struct error *error);
void addresses_finish(struct address_reader *reader);

/* Scales up `value`, which is `objects` or `bytes`: an object is sampled with a chance that grows
 * with its size. `sampling_bytes` is the mean distance between samples, or 0 if all were taken. */
int64_t addresses_unsample(uint64_t value, uint64_t objects, uint64_t bytes, double sampling_bytes);

#endif
