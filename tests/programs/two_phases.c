/* Two phases of 150 ms of CPU time, which keep 1 MiB and 2 MiB. Prints the time between them, in
 * nanoseconds since 1970. */
#include "gauntlet.h"

static void *volatile kept[2];

PROFILED static void first_phase(void)
{
    kept[0] = malloc(1 << 20);
    burn_ms(150);
}

PROFILED static void second_phase(void)
{
    kept[1] = malloc(2 << 20);
    burn_ms(150);
}

int main(void)
{
    struct timespec middle;
    first_phase();
    clock_gettime(CLOCK_REALTIME, &middle);
    second_phase();
    printf("%ld%09ld\n", (long)middle.tv_sec, middle.tv_nsec);
    return 0;
}
