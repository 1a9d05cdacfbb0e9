#include "agent/ruby/allocations/odds.h"

#include "common/base/clock.h"
#include "common/base/hash.h"

enum { DEFAULT_INTERVAL = 1 << ODDS_MOST_HALVINGS, SAMPLES_PER_DOUBLING = 1 << 14 };

struct odds odds;

static void set_halvings(uint32_t halvings)
{
    odds.halvings = halvings;
    odds.threshold = UINT64_MAX / (uint64_t)odds_weigh(halvings);
    odds.samples_until_doubling = SAMPLES_PER_DOUBLING;
}

void odds_start(const struct recording_settings *settings)
{
    int64_t fixed = settings->is_exact ? 1 : settings->interval;
    odds.random = hash_word((uint64_t)clock_now_ns());
    odds.full_interval = fixed > 0 ? (uint32_t)LESSER(fixed, INT32_MAX) : DEFAULT_INTERVAL;
    set_halvings(fixed > 0 ? 0 : ODDS_MOST_HALVINGS);
}

void odds_double_interval(void)
{
    set_halvings(odds.halvings - 1);
}
