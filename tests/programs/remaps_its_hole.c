/* Unmaps a range, works on many different stacks, and then wants the range back. With one thread
 * and no allocation in between, nothing else can have taken it. */
#include "gauntlet.h"

#include <sys/mman.h>

enum { HOLE_BYTES = 256 << 20, DEPTH = 40, STACKS = 20000 };

static void *map(void *address, size_t size, int flags)
{
    return mmap(address, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
PROFILED static void branch(unsigned depth, uint64_t way)
{
    if (depth == 0) {
        void *block = malloc(1);
        keep(block);
        free(block);
    } else if (way & 1) {
        branch(depth - 1, way >> 1);
        keep(&depth);
    } else {
        keep(&way);
        branch(depth - 1, way >> 1);
    }
}

int main(void)
{
    branch(0, 0);
    void *hole = map(NULL, HOLE_BYTES, 0);
    CHECK(hole != MAP_FAILED && munmap(hole, HOLE_BYTES) == 0, "no range was mapped");
    for (uint64_t i = 0; i < STACKS; i++)
        branch(DEPTH, i * 0x9e3779b97f4a7c15U >> 20);
    burn_ms(300);
    CHECK(map(hole, HOLE_BYTES, MAP_FIXED_NOREPLACE) == hole, "the range was taken");
    return report_ok();
}
