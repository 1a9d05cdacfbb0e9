#include "support/unit.h"

#include "common/base/hash.h"

uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    *seed += HASH_GOLDEN_RATIO;
    return hash_word(*seed) % limit;
}
