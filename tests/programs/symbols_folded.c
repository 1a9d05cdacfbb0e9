/* Two functions with the same code, of which only `checksum` runs. `other_name` is a real alias. */
#include "gauntlet.h"

#ifndef LINKAGE
#define LINKAGE
#endif

static inline __attribute__((always_inline)) void idle_step(volatile long *count)
{
    ++*count;
}

#define COUNT_TO(limit)                             \
    for (volatile long count = 0; count < (limit);) \
    idle_step(&count)

__attribute__((noinline)) LINKAGE void idle(long limit)
{
    COUNT_TO(limit);
}

__attribute__((noinline)) LINKAGE void checksum(long limit)
{
    COUNT_TO(limit);
}

__attribute__((noinline)) void aliased(void)
{
    burn_us(20000);
}

void other_name(void) __attribute__((alias("aliased")));

int main(int count, char **words)
{
    (void)words;
    if (count > 5)
        idle(count);
    checksum(30000000L * count);
    other_name();
    return 0;
}
