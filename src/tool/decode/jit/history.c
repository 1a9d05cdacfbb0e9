#include "tool/decode/jit/history.h"

bool jit_history_add(struct jit_history *history, struct cursor record)
{
    struct jit_bytes_record fixed;
    if (!cursor_read(&record, &fixed, sizeof fixed) || fixed.address % JIT_BLOCK_BYTES != 0 ||
        fixed.address != frame_payload(fixed.address))
        return false;
    for (const uint8_t *bytes; (bytes = cursor_bytes(&record, JIT_BLOCK_BYTES));
         fixed.address += JIT_BLOCK_BYTES)
        VECTOR_PUSH(&history->blocks, (struct jit_block){ fixed.address, fixed.time_ns, bytes });
    return true;
}

static int by_address(const void *left_item, const void *right_item)
{
    const struct jit_block *left = left_item;
    const struct jit_block *right = right_item;
    return left->address != right->address ? COMPARE(left->address, right->address)
                                           : COMPARE(left->time_ns, right->time_ns);
}

/* The agent stores unchanged blocks again when they lie between changed ones. */
void jit_history_sort(struct jit_history *history)
{
    VECTOR_SORT(&history->blocks, by_address);
    size_t count = 0;
    VECTOR_EACH(&history->blocks, block) {
        const struct jit_block *last = count ? &history->blocks.items[count - 1] : NULL;
        if (!last || last->address != block->address ||
            memcmp(last->bytes, block->bytes, JIT_BLOCK_BYTES) != 0)
            history->blocks.items[count++] = *block;
    }
    history->blocks.count = count;
}

void jit_history_free(struct jit_history *history)
{
    VECTOR_FREE(&history->blocks);
}

size_t jit_history_rank(const struct jit_history *history, uint64_t address, int64_t time_ns)
{
    struct jit_block wanted = { align_down(address, JIT_BLOCK_BYTES), time_ns, NULL };
    size_t low = 0;
    for (size_t high = history->blocks.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (by_address(&history->blocks.items[middle], &wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const struct jit_block *block_if_at(const struct jit_history *history, size_t index,
                                           uint64_t address)
{
    bool is_there = index < history->blocks.count &&
                    history->blocks.items[index].address == align_down(address, JIT_BLOCK_BYTES);
    return is_there ? &history->blocks.items[index] : NULL;
}

const struct jit_block *jit_history_block(const struct jit_history *history, uint64_t address,
                                          int64_t time_ns, struct jit_span *span)
{
    size_t index = jit_history_rank(history, address, time_ns);
    index -= block_if_at(history, index - 1, address) != NULL;
    const struct jit_block *block = block_if_at(history, index, address);
    if (block && span) {
        const struct jit_block *next = block_if_at(history, index + 1, address);
        jit_span_narrow(span, block_if_at(history, index - 1, address) ? block->time_ns : INT64_MIN,
                        next ? next->time_ns : INT64_MAX);
    }
    return block;
}

size_t jit_history_read(const struct jit_history *history, uint64_t address, size_t size,
                        int64_t time_ns, uint8_t *into, struct jit_span *span)
{
    size_t done = 0;
    for (const struct jit_block *block;
         done < size && (block = jit_history_block(history, address + done, time_ns, span));) {
        size_t offset = (address + done) % JIT_BLOCK_BYTES;
        size_t piece = LESSER(size - done, JIT_BLOCK_BYTES - offset);
        memcpy(into + done, block->bytes + offset, piece);
        done += piece;
    }
    return done;
}

size_t jit_count_differences(const uint8_t *left, const uint8_t *right, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += left[i] != right[i];
    return count;
}
