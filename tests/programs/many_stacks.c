/* Allocates 100 bytes from each of 2^14 stacks of 260 calls, and from one of 1,200. */
#include "gauntlet.h"

static void *volatile kept;

static void descend(int depth, unsigned way);

PROFILED static void left(int depth, unsigned way)
{
    descend(depth, way);
}

PROFILED static void right(int depth, unsigned way)
{
    descend(depth, way);
    kept = NULL;
}

PROFILED static void bottom(void)
{
    kept = malloc(100);
}

static void descend(int depth, unsigned way)
{
    if (depth == 0)
        bottom();
    else
        (depth <= 14 && way >> (depth - 1) & 1 ? left : right)(depth - 1, way);
}

int main(void)
{
    for (unsigned way = 0; way < 1 << 14; way++)
        descend(260, way);
    descend(1200, 0);
    return 0;
}
