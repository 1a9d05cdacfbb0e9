#include "agent/heap/sampling.h"

#include "common/base/hash.h"

enum {
    SAMPLES_PER_DOUBLING = 512,
    /* A block of so many intervals is as good as certain to be picked. */
    CERTAIN_INTERVALS = 32,
    ODDS_SHIFT = 58,
    LOGARITHM_SHIFT = 24,
};

/* The natural logarithm of 2, times 2^32. */
#define LN_2 UINT64_C(2977044472)

typedef unsigned __int128 wide;

_Static_assert(HEAP_DEFAULT_INTERVAL_BYTES >> SAMPLING_MOST_HALVINGS == 1, "it starts at one byte");

THREAD_LOCAL size_t sampling_bytes_left;

static uint64_t full_interval;
/* Counts down to the full interval. */
static _Atomic int32_t early_samples_left;

void sampling_start(const struct recording_settings *settings)
{
    bool is_fixed = !settings->is_exact && settings->interval > 0;
    full_interval = is_fixed ? settings->interval : HEAP_DEFAULT_INTERVAL_BYTES;
    early_samples_left = is_fixed ? 0 : SAMPLING_MOST_HALVINGS * SAMPLES_PER_DOUBLING;
}

/* -log2(random / 2^64), in fixed point. Each squaring gives one more bit. */
static uint64_t negative_log2(uint64_t random)
{
    int zeroes = __builtin_clzll(random | 1);
    uint64_t mantissa = (random | 1) << zeroes >> 32;
    uint64_t fraction = 0;
    for (int i = 0; i < LOGARITHM_SHIFT; i++) {
        mantissa *= mantissa;
        uint64_t bit = mantissa >> 63;
        fraction = fraction << 1 | bit;
        mantissa >>= 31 + bit;
    }
    return ((uint64_t)(zeroes + 1) << LOGARITHM_SHIFT) - fraction;
}

void sampling_draw(struct sampler *sampler)
{
    int32_t early = atomic_load_explicit(&early_samples_left, memory_order_relaxed);
    if (early > 0)
        early_samples_left--;
    sampler->halvings = (GREATER(early, 0) + SAMPLES_PER_DOUBLING - 1) / SAMPLES_PER_DOUBLING;
    uint64_t interval = full_interval >> sampler->halvings;
    if (interval <= 1) {
        sampling_bytes_left = 0;
        return;
    }
    uint64_t logarithm = negative_log2(hash_word(sampler->random += HASH_GOLDEN_RATIO));
    sampling_bytes_left = (size_t)((wide)(logarithm * LN_2) * interval >> (LOGARITHM_SHIFT + 32));
}

static uint64_t times(uint64_t left, uint64_t right)
{
    return (uint64_t)((wide)left * right >> ODDS_SHIFT);
}

/* 1 - exp(-bytes / interval): by its series for a small part of the block, which is then doubled.
 */
static uint64_t odds_of(uint64_t bytes, uint64_t interval)
{
    const uint64_t one = UINT64_C(1) << ODDS_SHIFT;
    uint64_t part = (uint64_t)(((wide)bytes << ODDS_SHIFT) / interval);
    int doublings = 0;
    for (; part > one / 64; part /= 2)
        doublings++;
    uint64_t odds = times(part, one - times(part / 2, one - times(part / 3, one - part / 4)));
    for (; doublings > 0; doublings--)
        odds = times(odds, 2 * one - odds);
    return odds;
}

struct weight sampling_weigh(uint64_t size, unsigned halvings)
{
    uint64_t interval = full_interval >> halvings;
    if (interval <= 1 || size + 1 >= interval * CERTAIN_INTERVALS)
        return (struct weight){ (int64_t)size, HEAP_COUNT_ONE };
    uint64_t odds = odds_of(size + 1, interval);
    uint64_t count = (uint64_t)((((wide)HEAP_COUNT_ONE << ODDS_SHIFT) + odds / 2) / odds);
    return (struct weight){ (int64_t)((size * count + HEAP_COUNT_ONE / 2) >> HEAP_COUNT_SHIFT),
                            (int64_t)count };
}
