#include "agent/heap/balance.h"

#include <sys/single_threaded.h>

#include "common/base/clock.h"

enum {
    MOST_PENDING_BYTES = 8192,
    /* The limit grows with a thread's number of changes, so that quiet threads keep the peak exact.
     */
    CHANGES_PER_PENDING_BYTE = 16,
    /* Levels are at least this share of the time so far apart, so the curve grows by its logarithm.
     */
    LEVELS_PER_AGE = 512,
};

struct heap_totals *balance_totals;
_Atomic(balance_watcher *) balance_watching;

static spool_ref totals_ref;
static spool_ref next_totals_ref;
static int64_t start_ns;
static atomic_flag is_announced;

static inline int64_t load(const _Atomic int64_t *value)
{
    return atomic_load_explicit(value, memory_order_relaxed);
}

static inline void store(_Atomic int64_t *value, int64_t number)
{
    atomic_store_explicit(value, number, memory_order_relaxed);
}

static inline void add_shared(_Atomic int64_t *value, int64_t amount)
{
    if (__libc_single_threaded)
        tally_add_unshared(value, amount);
    else
        atomic_fetch_add_explicit(value, amount, memory_order_relaxed);
}

bool balance_open(struct spool_header *spool)
{
    totals_ref = spool_allocate(spool, sizeof *balance_totals, 64);
    balance_totals = totals_ref ? spool_at(spool, totals_ref) : NULL;
    start_ns = spool->start_ns;
    atomic_flag_clear(&is_announced);
    if (balance_totals)
        balance_totals->changed_ns = balance_totals->peak_ns = start_ns;
    return balance_totals != NULL;
}

bool balance_prepare_move(struct spool_header *to)
{
    struct spool_writer writer = { .spool = to };
    next_totals_ref = spool_allocate(to, sizeof *balance_totals, 64);
    return next_totals_ref && writer_add(&writer, RECORD_HEAP_TOTALS, &next_totals_ref,
                                         sizeof next_totals_ref, NULL, 0);
}

void balance_move(struct spool_move *move)
{
    const struct heap_totals *old = balance_totals;
    totals_ref = next_totals_ref;
    struct heap_totals *totals = balance_totals = spool_at(move->to, totals_ref);
    totals->live_bytes = totals->peak_bytes = old->live_bytes;
    totals->changed_ns = totals->peak_ns = clock_now_ns();
    totals->peak_number = old->peak_number + 1;
    totals->lacks_hooks = old->lacks_hooks;
}

static void carry_live(const struct spool_tally *from, struct spool_tally *to)
{
    to->values[HEAP_FREED_BYTES] =
        from->values[HEAP_FREED_BYTES] - from->values[HEAP_ALLOCATED_BYTES];
    to->values[HEAP_FREED_COUNT] =
        from->values[HEAP_FREED_COUNT] - from->values[HEAP_ALLOCATED_COUNT];
}

spool_ref balance_move_tally(struct spool_move *move, struct spool_tally *tally)
{
    return spool_move_tally(move, tally, carry_live);
}

void balance_open_account(struct account *account, struct spool_writer *writer)
{
    account->writer = writer;
    if (!atomic_flag_test_and_set(&is_announced))
        writer_add(writer, RECORD_HEAP_TOTALS, &totals_ref, sizeof totals_ref, NULL, 0);
}

/* The level before is written too: it may have lasted long, and been left out when it began. */
static void flush(struct account *account, size_t level_count)
{
    struct heap_totals *totals = balance_totals;
    int64_t change = account->pending_bytes;
    account->pending_bytes = 0;
    int64_t before = atomic_fetch_add_explicit(&totals->live_bytes, change, memory_order_relaxed);
    int64_t now_ns = clock_now_ns();
    struct heap_level levels[] = { { load(&totals->changed_ns), before },
                                   { now_ns, before + change } };
    store(&totals->changed_ns, now_ns);
    if (!account->writer || !level_count)
        return;
    if (now_ns >= load(&totals->next_level_ns)) {
        store(&totals->next_level_ns,
              now_ns + GREATER((now_ns - start_ns) / LEVELS_PER_AGE, NS_PER_MS));
        writer_add(account->writer, RECORD_HEAP_LEVELS, levels, level_count * sizeof *levels, NULL,
                   0);
    }
}

void balance_flush(struct account *account)
{
    flush(account, 2);
}

static inline void save_bytes_at_peak(struct spool_tally *tally)
{
    _Atomic int64_t *values = tally->values;
    int64_t number = load(&balance_totals->peak_number);
    if (UNLIKELY(load(&values[HEAP_PEAK_NUMBER]) != number)) {
        store(&values[HEAP_PEAK_BYTES],
              load(&values[HEAP_ALLOCATED_BYTES]) - load(&values[HEAP_FREED_BYTES]));
        atomic_store_explicit(&values[HEAP_PEAK_NUMBER], number, memory_order_release);
    }
}

/* The peak is looked for only before the heap shrinks, and by the tool at the end. So a mapping
 * that is retracted soon has had no part in it. */
static inline void look_for_peak(const struct account *account)
{
    struct heap_totals *totals = balance_totals;
    int64_t live = load(&totals->live_bytes) + account->pending_bytes;
    if (UNLIKELY(live > load(&totals->peak_bytes))) {
        store(&totals->peak_bytes, live);
        store(&totals->peak_ns, load(&totals->changed_ns));
        add_shared(&totals->peak_number, 1);
    }
}

static inline void change_live_bytes(struct account *account, int64_t change)
{
    balance_watcher *watcher = atomic_load_explicit(&balance_watching, memory_order_relaxed);
    account->pending_bytes += change;
    account->changes++;
    uint64_t most = LESSER(account->changes / CHANGES_PER_PENDING_BYTE, MOST_PENDING_BYTES);
    if (UNLIKELY((uint64_t)account->pending_bytes + most > 2 * most || watcher))
        balance_flush(account);
    if (UNLIKELY(watcher && account->writer))
        watcher(change, load(&balance_totals->live_bytes));
}

static inline void add_allocated(struct spool_tally *tally, struct weight weight)
{
    save_bytes_at_peak(tally);
    tally_add_unshared(&tally->values[HEAP_ALLOCATED_BYTES], weight.bytes);
    tally_add_unshared(&tally->values[HEAP_ALLOCATED_COUNT], weight.count);
}

void balance_allocate(struct account *account, struct spool_tally *tally, struct weight weight)
{
    add_allocated(tally, weight);
    change_live_bytes(account, weight.bytes);
}

void balance_free(struct account *account, struct spool_tally *tally, struct weight weight)
{
    look_for_peak(account);
    save_bytes_at_peak(tally);
    add_shared(&tally->values[HEAP_FREED_BYTES], weight.bytes);
    add_shared(&tally->values[HEAP_FREED_COUNT], weight.count);
    change_live_bytes(account, -weight.bytes);
}

/* The new level reaches the curve with the next change. */
int64_t balance_map(struct account *account, struct spool_tally *tally, struct weight weight)
{
    add_allocated(tally, weight);
    account->pending_bytes += weight.bytes;
    flush(account, 1);
    balance_watcher *watcher = balance_watching;
    if (watcher && account->writer)
        watcher(weight.bytes, load(&balance_totals->live_bytes));
    return load(&balance_totals->peak_number);
}

void balance_retract(struct account *account, struct spool_tally *tally, struct weight weight,
                     int64_t peak_number)
{
    add_allocated(tally, (struct weight){ -weight.bytes, -weight.count });
    if (load(&balance_totals->peak_number) != peak_number) {
        add_shared(&tally->values[HEAP_PEAK_BYTES], -weight.bytes);
        add_shared(&balance_totals->peak_bytes, -weight.bytes);
    }
    account->pending_bytes -= weight.bytes;
    flush(account, 0);
}
