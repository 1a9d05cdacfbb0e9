/* Picks each object by a draw of its own, so that no rhythm of the program's can bias the sample. A
 * picked one stands for as many as the inverse of its odds.
 *
 * Unless the user fixes the interval, it starts at one object and doubles every few thousand
 * samples, so that a short run is not left with a handful. One thread at a time may use this. */
#ifndef AGENT_RUBY_ALLOCATIONS_ODDS_H
#define AGENT_RUBY_ALLOCATIONS_ODDS_H

#include "common/spool/recording.h"

enum { ODDS_MOST_HALVINGS = 7 };

extern struct odds {
    uint64_t random;
    uint64_t threshold;
    uint32_t full_interval;
    uint32_t halvings; /* of the full interval, for the next object */
    uint32_t samples_until_doubling;
} odds __attribute__((visibility("hidden")));

void odds_start(const struct recording_settings *settings);

static inline bool odds_pick(void)
{
    /* Knuth's generator: its high bits, which decide here, are sound. */
    odds.random = odds.random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return odds.random <= odds.threshold;
}

void odds_double_interval(void);

/* Once for each object that was picked and counted. Returns the halvings that it was picked at. */
static inline uint32_t odds_count_sample(void)
{
    uint32_t halvings = odds.halvings;
    if (halvings && --odds.samples_until_doubling == 0)
        odds_double_interval();
    return halvings;
}

static inline int64_t odds_weigh(uint32_t halvings)
{
    return odds.full_interval >> halvings;
}

#endif
