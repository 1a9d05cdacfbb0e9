/* What one process had mapped where, and the frames at its addresses. All zeroes is empty. */
#ifndef TOOL_PROCESS_ADDRESS_SPACE_H
#define TOOL_PROCESS_ADDRESS_SPACE_H

#include "tool/process/mapped_file.h"

/* In place of an offset: the source does not say which part of the file this is. */
#define MAPPING_OFFSET_UNKNOWN UINT64_MAX

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;          /* of `start`, in the file */
    struct mapped_file *file; /* NULL for anonymous memory */
};

struct address_space {
    VECTOR(struct mapping) mappings; /* sorted and disjoint */
};

/* Like mmap, it replaces whatever was there. */
void address_space_map(struct address_space *space, struct mapping mapping);
/* NULL when there is none. It holds until the next change. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);
/* Replaces `copy`. */
void address_space_copy(struct address_space *copy, const struct address_space *space);
void address_space_free(struct address_space *space);

/* An address in the process, less the same in the mapping's file, which must be open. For a file
 * that was not found, the second is the offset. */
uint64_t mapping_bias(const struct mapping *mapping);

/* The function at `address`, and those inlined there. There are none when `mapping` is NULL or its
 * file cannot be found. A caller's address is its return address less one. */
struct frame_list mapping_frames(struct mapped_files *files, const struct mapping *mapping,
                                 uint64_t address);

#endif
