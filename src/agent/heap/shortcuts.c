#include "agent/heap/shortcuts.h"

#include "agent/runtime/stack.h"
#include "common/base/hash.h"
#include "common/base/system_call.h"

enum {
    GUESS_BITS = 9,
    SET_BITS = 10,
    WAYS = 4,
    /* Keeping a stack costs a second walk. Those that are common soon have their turn. */
    OFFERS_PER_TURN = 8,
};

struct guess {
    uintptr_t sp;
    uint64_t beginning; /* a hash, as is the next */
    uint64_t shape;
    struct footprint footprint;
};

struct shortcuts {
    struct guess guesses[1 << GUESS_BITS];
    _Alignas(64) struct shortcut {
        uint64_t hash;
        spool_ref tally;
    } sets[1 << SET_BITS][WAYS];
    uint64_t offers;
};

/* With a factor of its own for each place, the products need not wait for one another. */
static uint64_t factors[FOOTPRINT_MAX_WORDS + 2];

void shortcuts_prepare(void)
{
    for (size_t i = 0; i < COUNT_OF(factors); i++)
        factors[i] = hash_combine(i, 1) | 1;
}

struct shortcuts *shortcuts_create(void)
{
    struct shortcuts *shortcuts = system_map_zeroes(sizeof *shortcuts);
    if (shortcuts)
        SYSTEM_CALL(SYS_madvise, shortcuts, sizeof *shortcuts, MADV_WIPEONFORK);
    return shortcuts;
}

void shortcuts_free(struct shortcuts *shortcuts)
{
    if (shortcuts)
        system_unmap(shortcuts, sizeof *shortcuts);
}

static inline uint64_t beginning_of(struct shortcut_query query)
{
    return query.start->sp * factors[0] + query.start->pc * factors[1] + query.caller * factors[2];
}

static inline uint64_t hash_of(const struct guess *guess, struct shortcut_query query)
{
    const struct footprint *footprint = &guess->footprint;
    const uintptr_t *stack = (const uintptr_t *)query.start->sp;
    uintptr_t fp = footprint->needs_fp ? query.start->registers[UNWIND_FP] : 0;
    uint64_t hash = guess->shape + query.labels * factors[FOOTPRINT_MAX_WORDS] +
                    fp * factors[FOOTPRINT_MAX_WORDS + 1];
    for (size_t i = 0; i < footprint->count; i++)
        hash += stack[footprint->words[i]] * factors[i];
    return hash;
}

spool_ref shortcuts_find(const struct shortcuts *shortcuts, struct shortcut_query query)
{
    uint64_t beginning = beginning_of(query);
    const struct guess *guess = &shortcuts->guesses[beginning >> (64 - GUESS_BITS)];
    if (guess->beginning != beginning || guess->sp != query.start->sp)
        return 0;
    uint64_t hash = hash_of(guess, query);
    const struct shortcut *set = shortcuts->sets[hash >> (64 - SET_BITS)];
    for (size_t way = 0; way < WAYS; way++) {
        if (set[way].hash == hash)
            return set[way].tally;
    }
    return 0;
}

void shortcuts_offer(struct shortcuts *shortcuts, struct thread *thread,
                     struct shortcut_query query, spool_ref tally)
{
    /* By chance, since a fixed rhythm might always skip the same stack. */
    struct footprint footprint;
    if (hash_word(++shortcuts->offers) % OFFERS_PER_TURN != 0 ||
        !stack_take_footprint(thread, query.start, &footprint))
        return;
    uint64_t beginning = beginning_of(query);
    struct guess *guess = &shortcuts->guesses[beginning >> (64 - GUESS_BITS)];
    uint64_t places = hash_bytes(footprint.words, footprint.count * sizeof *footprint.words);
    *guess = (struct guess){ .beginning = beginning,
                             .sp = query.start->sp,
                             .shape = hash_combine(places + footprint.needs_fp, beginning),
                             .footprint = footprint };
    uint64_t hash = hash_of(guess, query);
    struct shortcut *set = shortcuts->sets[hash >> (64 - SET_BITS)];
    size_t way = 0;
    while (way < WAYS - 1 && set[way].hash != hash)
        way++;
    for (; way > 0; way--)
        set[way] = set[way - 1];
    set[0] = (struct shortcut){ hash, tally };
}
