/* Takes turns at two kinds of work in the kernel, of which one has a label. Their stacks are so
 * deep that most samples are not walked. */
#include <fcntl.h>

#include "chiri/chiri.h"
#include "gauntlet.h"

enum { DEPTH = 100000, TURNS = 40, TURN_US = 20000 };

PROFILED static void descend(int depth, int zeroes)
{
    static char bytes[1 << 20];
    if (depth > 0)
        descend(depth - 1, zeroes);
    for (int64_t end = depth ? 0 : thread_cpu_us() + TURN_US; end && thread_cpu_us() < end;)
        CHECK(read(zeroes, bytes, sizeof bytes) > 0, "read");
    keep(bytes);
}

PROFILED static void labelled(int zeroes)
{
    descend(DEPTH, zeroes);
    keep(NULL);
}

PROFILED static void plain(int zeroes)
{
    descend(DEPTH, zeroes);
    keep(NULL);
}

int main(void)
{
    int zeroes = open("/dev/zero", O_RDONLY);
    for (int turn = 0; turn < TURNS; turn++) {
        chiri_label("work", "labelled");
        labelled(zeroes);
        chiri_label("work", NULL);
        plain(zeroes);
    }
    return 0;
}
