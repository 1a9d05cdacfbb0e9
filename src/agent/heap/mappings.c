#include "agent/heap/mappings.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/system_call.h"

enum { FIRST_CAPACITY = 1024, NAP_NS = 10000 };

struct piece {
    uintptr_t start;
    uintptr_t end;
    struct spool_tally *tally; /* NULL while it is only reserved */
    uint64_t moment;
    uint32_t blocks; /* of a mapping that was split, one piece stands for the block */
    bool was_reserved;
};

/* Highest first, which is how the kernel hands them out. */
static struct piece *pieces;
static size_t count;
static size_t capacity;
static _Atomic uint64_t moment_now;
static atomic_flag is_locked;

static void lock(void)
{
    struct timespec nap = clock_timespec(NAP_NS);
    while (atomic_flag_test_and_set(&is_locked))
        SYSTEM_CALL(SYS_nanosleep, &nap, NULL);
}

uint64_t mappings_moment(void)
{
    return moment_now;
}

static bool grow(void)
{
    size_t larger = capacity ? capacity * 2 : FIRST_CAPACITY;
    struct piece *old = pieces;
    struct piece *fresh = system_map_zeroes(larger * sizeof *fresh);
    if (!fresh)
        return false;
    if (old)
        memcpy(fresh, old, count * sizeof *old);
    /* In this order, so that a fork finds no more capacity than there is. */
    pieces = fresh;
    atomic_signal_fence(memory_order_seq_cst);
    if (old)
        system_unmap(old, capacity * sizeof *old);
    capacity = larger;
    return true;
}

/* The index of the first piece that starts below `address`. */
static size_t first_below(uintptr_t address)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (pieces[middle].start < address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool insert(size_t index, struct piece piece)
{
    if (count == capacity && !grow())
        return false;
    memmove(&pieces[index + 1], &pieces[index], (count++ - index) * sizeof piece);
    pieces[index] = piece;
    return true;
}

bool mappings_add(uintptr_t start, uintptr_t end, struct spool_tally *tally)
{
    lock();
    bool is_added =
        insert(first_below(end), (struct piece){ start, end, tally, moment_now++, 1, !tally });
    atomic_flag_clear(&is_locked);
    return is_added;
}

/* Cuts [start, end) out of a piece, and returns the index after what is left of it. */
static size_t cut(struct account *account, size_t index, uintptr_t start, uintptr_t end)
{
    struct piece whole = pieces[index];
    struct weight freed = { (int64_t)(LESSER(end, whole.end) - GREATER(start, whole.start)), 0 };
    size_t next = index + 1;
    if (start > whole.start) {
        pieces[index].end = start;
        if (end < whole.end)
            next += insert(index, (struct piece){ end, whole.end, whole.tally, whole.moment, 0,
                                                  whole.was_reserved });
    } else if (end < whole.end) {
        pieces[index].start = end;
    } else {
        freed.count = (int64_t)whole.blocks * HEAP_COUNT_ONE;
        memmove(&pieces[index], &pieces[index + 1], (--count - index) * sizeof whole);
        next = index;
    }
    if (whole.tally)
        balance_free(account, whole.tally, freed);
    return next;
}

bool mappings_remove(struct account *account, uintptr_t start, uintptr_t end, uint64_t moment)
{
    bool has_any = false;
    lock();
    for (size_t i = first_below(end); i < count && pieces[i].end > start;) {
        bool is_due = pieces[i].moment < moment;
        has_any |= is_due && pieces[i].tally;
        i = is_due ? cut(account, i, start, end) : i + 1;
    }
    atomic_flag_clear(&is_locked);
    return has_any;
}

/* The index of the first piece in [start, end) that came from a reservation and is in that state;
 * or `count`. */
static size_t find_reserved(uintptr_t start, uintptr_t end, bool is_in_use)
{
    for (size_t i = first_below(end); i < count && pieces[i].end > start; i++) {
        if (pieces[i].was_reserved && (pieces[i].tally != NULL) == is_in_use)
            return i;
    }
    return count;
}

bool mappings_has_unused(uintptr_t start, uintptr_t end)
{
    lock();
    bool has_any = find_reserved(start, end, false) < count;
    atomic_flag_clear(&is_locked);
    return has_any;
}

/* An arena that grows page by page stays one piece. */
static bool insert_or_extend(struct piece piece)
{
    size_t index = first_below(piece.end);
    struct piece *below = index < count ? &pieces[index] : NULL;
    if (!below || below->end != piece.start || below->tally != piece.tally ||
        below->moment != piece.moment)
        return insert(index, piece);
    below->end = piece.end;
    below->blocks += piece.blocks;
    return true;
}

void mappings_set_use(struct account *account, uintptr_t start, uintptr_t end,
                      struct spool_tally *tally)
{
    lock();
    for (size_t i; start < end && (i = find_reserved(start, end, !tally)) < count;) {
        struct piece part = { GREATER(start, pieces[i].start),
                              LESSER(end, pieces[i].end),
                              tally,
                              pieces[i].moment,
                              1,
                              true };
        cut(account, i, part.start, part.end);
        if (!insert_or_extend(part))
            balance_totals->unfollowed_blocks++;
        if (tally)
            balance_allocate(account, tally,
                             (struct weight){ (int64_t)(part.end - part.start), HEAP_COUNT_ONE });
        end = part.start;
    }
    atomic_flag_clear(&is_locked);
}

void mappings_clear(void)
{
    if (capacity)
        system_unmap(pieces, capacity * sizeof *pieces);
    pieces = NULL;
    count = capacity = 0;
    atomic_flag_clear(&is_locked);
}
