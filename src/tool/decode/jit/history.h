/* The bytes of one process's generated code, as they changed over time. */
#ifndef TOOL_DECODE_JIT_HISTORY_H
#define TOOL_DECODE_JIT_HISTORY_H

#include "common/base/cursor.h"
#include "common/spool/jit.h"
#include "tool/decode/jit/symbols.h"

/* JIT_BLOCK_BYTES, as they were first seen at a time. */
struct jit_block {
    uint64_t address;
    int64_t time_ns;
    const uint8_t *bytes;
};

/* All zeroes is empty. */
struct jit_history {
    VECTOR(struct jit_block) blocks; /* by address, then time */
};

/* Takes a RECORD_JIT_BYTES, which must outlive the history. False when it is damaged. */
bool jit_history_add(struct jit_history *history, struct cursor record);
/* Call it between adding and asking. */
void jit_history_sort(struct jit_history *history);
void jit_history_free(struct jit_history *history);

/* The index of the first block that is at `address` and after `time_ns`, or else higher up. */
size_t jit_history_rank(const struct jit_history *history, uint64_t address, int64_t time_ns);

/* The block that holds `address` at a time, or as it was first seen if that was later; or NULL.
 * Narrows `span`, unless that is NULL, to when the answer holds. */
const struct jit_block *jit_history_block(const struct jit_history *history, uint64_t address,
                                          int64_t time_ns, struct jit_span *span);

/* Copies as far as the bytes are known, and returns how far that is. */
size_t jit_history_read(const struct jit_history *history, uint64_t address, size_t size,
                        int64_t time_ns, uint8_t *into, struct jit_span *span);

size_t jit_count_differences(const uint8_t *left, const uint8_t *right, size_t size);

#endif
