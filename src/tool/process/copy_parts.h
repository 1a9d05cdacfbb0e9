/* Reads the parts that the BPF copier adds to a sample. */
#ifndef TOOL_PROCESS_COPY_PARTS_H
#define TOOL_PROCESS_COPY_PARTS_H

#include "bpf/copy.h"
#include "common/base/cursor.h"

/* The bytes of the first part of that kind; none if there is no such part. */
struct cursor copy_parts_find(struct cursor parts, enum copy_kind kind);

/* The copied memory from `address` to the end of its part; none if that was not copied. */
struct cursor copy_parts_memory(struct cursor parts, uint64_t address);

/* Where the part with the root of a deep stack starts, or 0. */
uint64_t copy_parts_root(struct cursor parts);

#endif
