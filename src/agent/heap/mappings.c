/* Programs that map their own stacks seldom say so, but put a guard beneath each. A mapping with a
 * guard at its low end, and none at its high end, is therefore taken for a stack. */
#include "agent/heap/mappings.h"

#include <string.h>
#include <sys/auxv.h>

#include "agent/runtime/sandbox.h"
#include "common/base/clock.h"
#include "common/base/system_call.h"

enum {
    FIRST_CAPACITY = 256,
    RETRY_NS = 10000,
    LARGEST_GUARD_BYTES = 64 * 1024,
    /* Measuring sparse mappings takes at most one part in this many of the time. */
    MEASURING_SHARE = 100,
};

/* A part of a mapping whose pages are all alike. */
struct piece {
    uintptr_t start;
    uintptr_t end;
    struct address_range mapping;
    uint64_t sequence;
    enum mapping_use use;
    struct spool_tally *tally;
    int64_t counted_bytes;
    int64_t peak_number; /* for balance_retract() */
    uint32_t blocks;     /* of a mapping that was split, one piece stands for the block */
    bool was_reserved;
    bool has_high_guard;
};

/* Highest first, which is how the kernel hands them out. */
static struct piece *pieces;
static size_t count;
static size_t capacity;
static _Atomic uint64_t next_sequence;
static _Atomic int64_t next_measuring_ns;
static atomic_flag is_locked;

_Atomic size_t mappings_sparse_count;

static void lock(void)
{
    struct timespec delay = clock_timespec(RETRY_NS);
    while (atomic_flag_test_and_set(&is_locked))
        SYSTEM_CALL(SYS_nanosleep, &delay, NULL);
}

static void unlock(void)
{
    atomic_flag_clear(&is_locked);
}

uint64_t mappings_sequence(void)
{
    return next_sequence;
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

#define EACH_PIECE_IN(range, index)               \
    for (size_t index = first_below((range).end); \
         (index) < count && pieces[index].end > (range).start; (index)++)

static bool insert(size_t index, const struct piece *piece)
{
    if (count == capacity && !grow()) {
        balance_totals->unfollowed_blocks++;
        return false;
    }
    memmove(&pieces[index + 1], &pieces[index], (count++ - index) * sizeof *piece);
    pieces[index] = *piece;
    mappings_sparse_count += piece->use == MAPPING_SPARSE;
    return true;
}

static void erase(size_t index)
{
    mappings_sparse_count -= pieces[index].use == MAPPING_SPARSE;
    memmove(&pieces[index], &pieces[index + 1], (--count - index) * sizeof *pieces);
}

/* -1 if the kernel does not say, as for a range that is no longer mapped. */
static int64_t resident_bytes(uintptr_t start, uintptr_t end)
{
    static uint64_t flags[2048]; /* a byte for each page */
    uintptr_t page_bytes = getauxval(AT_PAGESZ);
    int64_t pages = 0;
    for (size_t size; start < end; start += size) {
        size = LESSER(end - start, sizeof flags * page_bytes);
        size_t words = align_up(size / page_bytes, sizeof *flags) / sizeof *flags;
        flags[words - 1] = 0;
        if (!sandbox_allows(SANDBOX_USAGE) || SYSTEM_CALL(SYS_mincore, start, size, flags) != 0)
            return -1;
        for (size_t i = 0; i < words; i++)
            pages += flags[i] ? __builtin_popcountll(flags[i] & UINT64_MAX / UINT8_MAX) : 0;
    }
    return pages * (int64_t)page_bytes;
}

static struct weight weight_of(const struct piece *piece)
{
    return (struct weight){ piece->counted_bytes, (int64_t)piece->blocks * HEAP_COUNT_ONE };
}

static bool is_counted(const struct piece *piece)
{
    return piece->use == MAPPING_USED || piece->use == MAPPING_SPARSE;
}

/* Makes a piece begin at `address`, if one lies across it. */
static void split_at(uintptr_t address)
{
    size_t index = first_below(address);
    if (index == count || pieces[index].end <= address)
        return;
    struct piece low = pieces[index];
    struct piece high = low;
    low.end = high.start = address;
    high.blocks = 0;
    high.counted_bytes = low.use == MAPPING_USED ? (int64_t)(high.end - address) : 0;
    if (low.use == MAPPING_SPARSE) {
        int64_t bytes = resident_bytes(address, high.end);
        if (bytes < 0)
            bytes = low.counted_bytes - resident_bytes(low.start, address);
        high.counted_bytes = GREATER(LESSER(bytes, low.counted_bytes), 0);
    }
    low.counted_bytes -= high.counted_bytes;
    if (insert(index, &high))
        pieces[index + 1] = low;
}

static void split_around(struct address_range range)
{
    split_at(range.start);
    split_at(range.end);
}

/* What is left of the mapping above the piece goes on standing for its block. */
static void pass_block_up(size_t index)
{
    struct piece *piece = &pieces[index];
    struct piece *above = index ? piece - 1 : NULL;
    if (above && above->start == piece->end && above->sequence == piece->sequence &&
        above->tally == piece->tally && above->use == piece->use && !above->blocks) {
        above->blocks = piece->blocks;
        piece->blocks = 0;
    }
}

static void set_use(struct piece *piece, enum mapping_use use)
{
    mappings_sparse_count += (use == MAPPING_SPARSE) - (piece->use == MAPPING_SPARSE);
    piece->use = use;
    piece->counted_bytes = use == MAPPING_USED ? (int64_t)(piece->end - piece->start) : 0;
    piece->blocks = is_counted(piece);
}

static void start_counting(struct account *account, struct piece *piece, enum mapping_use use,
                           struct spool_tally *tally)
{
    set_use(piece, use);
    piece->tally = tally;
    piece->peak_number = balance_map(account, tally, weight_of(piece));
}

static void stop_counting(struct account *account, size_t index)
{
    pass_block_up(index);
    if (is_counted(&pieces[index]))
        balance_free(account, pieces[index].tally, weight_of(&pieces[index]));
    set_use(&pieces[index], MAPPING_RESERVED);
}

static void make_stack(struct account *account, struct piece *piece)
{
    if (is_counted(piece))
        balance_retract(account, piece->tally, weight_of(piece), piece->peak_number);
    set_use(piece, MAPPING_STACK);
}

static void measure(struct account *account, struct piece *piece)
{
    int64_t bytes = piece->use == MAPPING_SPARSE ? resident_bytes(piece->start, piece->end) : -1;
    int64_t growth = bytes - piece->counted_bytes;
    if (bytes < 0 || !growth)
        return;
    piece->counted_bytes = bytes;
    if (growth > 0)
        balance_allocate(account, piece->tally, (struct weight){ growth, 0 });
    else
        balance_free(account, piece->tally, (struct weight){ -growth, 0 });
}

static bool is_guard_size(uintptr_t size, const struct piece *piece)
{
    return size && size <= LARGEST_GUARD_BYTES &&
           size <= (piece->mapping.end - piece->mapping.start) / 3;
}

/* The piece that is a whole mapping, and holds `range`; or NULL. */
static struct piece *whole_mapping_around(struct address_range range)
{
    size_t index = first_below(range.end);
    struct piece *piece = index < count ? &pieces[index] : NULL;
    bool is_whole =
        piece && piece->start == piece->mapping.start && piece->end == piece->mapping.end;
    return is_whole && piece->start <= range.start && piece->end >= range.end ? piece : NULL;
}

/* `range` has become inaccessible. */
static void look_for_guard(struct account *account, struct address_range range)
{
    struct piece *piece = whole_mapping_around(range);
    if (!piece || piece->was_reserved || !is_guard_size(range.end - range.start, piece))
        return;
    if (range.start == piece->start && !piece->has_high_guard)
        make_stack(account, piece);
    piece->has_high_guard |= range.end == piece->end;
    if (piece->has_high_guard && piece->use == MAPPING_STACK && piece->tally)
        start_counting(account, piece, MAPPING_USED, piece->tally);
}

/* Whether `range` is all of a reservation but for a guard. */
static bool is_above_guard(struct address_range range)
{
    const struct piece *piece = whole_mapping_around(range);
    return piece && piece->use == MAPPING_RESERVED && range.end == piece->end &&
           is_guard_size(range.start - piece->start, piece);
}

static enum mapping_use remove_locked(struct account *account, struct address_range range,
                                      uint64_t sequence)
{
    enum mapping_use use = MAPPING_NONE;
    bool has_any = false;
    EACH_PIECE_IN(range, i)
    has_any |= pieces[i].sequence < sequence;
    if (has_any)
        split_around(range);
    for (size_t i = first_below(range.end); i < count && pieces[i].end > range.start;) {
        if (pieces[i].sequence >= sequence) {
            i++;
            continue;
        }
        use = is_counted(&pieces[i]) ? pieces[i].use : use;
        stop_counting(account, i);
        erase(i);
    }
    return use;
}

void mappings_add(struct account *account, struct address_range range, enum mapping_use use,
                  struct spool_tally *tally)
{
    lock();
    if (use == MAPPING_RESERVED)
        look_for_guard(account, range);
    bool is_stack = is_above_guard(range);
    remove_locked(account, range, UINT64_MAX);
    struct piece piece = {
        range.start,     range.end,        range,
        next_sequence++, MAPPING_RESERVED, .was_reserved = use == MAPPING_RESERVED
    };
    size_t index = first_below(range.end);
    if (use == MAPPING_SPARSE &&
        resident_bytes(range.start, range.start + getauxval(AT_PAGESZ)) < 0)
        use = MAPPING_USED;
    if (!is_stack && (tally || piece.was_reserved) && insert(index, &piece) && tally)
        start_counting(account, &pieces[index], use, tally);
    unlock();
}

enum mapping_use mappings_remove(struct account *account, struct address_range range,
                                 uint64_t sequence)
{
    lock();
    enum mapping_use use = remove_locked(account, range, sequence);
    unlock();
    return use;
}

bool mappings_would_count(struct address_range range)
{
    bool has_any = false;
    lock();
    EACH_PIECE_IN(range, i)
    has_any |= pieces[i].use == MAPPING_RESERVED;
    has_any = has_any && !is_above_guard(range);
    unlock();
    return has_any;
}

/* An arena that grows page by page stays in few pieces. */
static void merge_with_below(size_t index)
{
    struct piece *piece = &pieces[index];
    struct piece *below = index + 1 < count ? piece + 1 : NULL;
    if (!below || below->end != piece->start || below->sequence != piece->sequence ||
        below->use != piece->use || (is_counted(piece) && below->tally != piece->tally))
        return;
    piece->start = below->start;
    piece->counted_bytes += below->counted_bytes;
    piece->blocks += below->blocks;
    erase(index + 1);
}

void mappings_protect(struct account *account, struct address_range range,
                      struct spool_tally *tally)
{
    lock();
    if (!tally)
        look_for_guard(account, range);
    enum mapping_use from = tally ? MAPPING_RESERVED : MAPPING_USED;
    for (size_t i = first_below(range.end); i < count && pieces[i].end > range.start;) {
        if (!pieces[i].was_reserved || pieces[i].use != from) {
            i++;
            continue;
        }
        struct address_range part = { GREATER(range.start, pieces[i].start),
                                      LESSER(range.end, pieces[i].end) };
        split_around(part);
        i = first_below(part.end);
        if (tally)
            start_counting(account, &pieces[i], MAPPING_USED, tally);
        else
            stop_counting(account, i);
        merge_with_below(i++);
    }
    unlock();
}

void mappings_exclude_stack(struct account *account, struct address_range range)
{
    bool has_any = false;
    lock();
    EACH_PIECE_IN(range, i)
    has_any |= is_counted(&pieces[i]);
    if (has_any) {
        split_around(range);
        EACH_PIECE_IN(range, i)
        {
            pass_block_up(i);
            make_stack(account, &pieces[i]);
            pieces[i].tally = NULL;
        }
    }
    unlock();
}

void mappings_measure(struct account *account, struct address_range range)
{
    lock();
    EACH_PIECE_IN(range, i)
    measure(account, &pieces[i]);
    unlock();
}

void mappings_measure_if_due(struct account *account)
{
    int64_t now_ns = clock_now_ns();
    int64_t due_ns = next_measuring_ns;
    if (now_ns < due_ns || !atomic_compare_exchange_strong(&next_measuring_ns, &due_ns, INT64_MAX))
        return;
    mappings_measure(account, (struct address_range){ 0, UINTPTR_MAX });
    next_measuring_ns = now_ns + GREATER((clock_now_ns() - now_ns) * MEASURING_SHARE, NS_PER_MS);
}

void mappings_retally(struct spool_tally *(*map)(struct spool_tally *tally, void *context),
                      void *context)
{
    for (size_t i = 0; i < count; i++)
        pieces[i].tally = pieces[i].tally ? map(pieces[i].tally, context) : NULL;
}

void mappings_clear(void)
{
    if (capacity)
        system_unmap(pieces, capacity * sizeof *pieces);
    pieces = NULL;
    count = capacity = 0;
    mappings_sparse_count = 0;
    next_measuring_ns = 0;
    unlock();
}
