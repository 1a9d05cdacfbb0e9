/* Does the same work on a shallow stack and on a very deep one, and compares the CPU times. The
 * deep one is of generated code, so that one walk of it takes many periods. */
#include "gauntlet.h"

#include <sys/mman.h>

PROFILED static int64_t count_high(void)
{
    int64_t start_us = thread_cpu_us();
    uint64_t state = 1;
    for (int i = 0; i < 300000000; i++) {
        state = state * 6364136223846793005U + 1;
        __asm__ volatile("" : "+r"(state));
    }
    return thread_cpu_us() - start_us;
}

typedef int64_t descent(int depth, void *self, int64_t (*bottom)(void));

/* Refers to nothing by its address, so a copy works too. */
__attribute__((section("movable"), no_stack_protector)) PROFILED static int64_t
descend(int depth, void *self, int64_t (*bottom)(void))
{
    int64_t us = depth ? ((descent *)self)(depth - 1, self, bottom) : bottom();
    __asm__ volatile("" : "+r"(us));
    return us;
}

extern const char __start_movable[];
extern const char __stop_movable[];

int main(void)
{
    size_t size = __stop_movable - __start_movable;
    char *copy =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, __start_movable, size);
    __builtin___clear_cache(copy, copy + size);
    int64_t shallow_us = descend(0, copy, count_high);
    int64_t deep_us = descend(50000, copy, count_high);
    CHECK(deep_us < 2 * shallow_us, "%ld us, and %ld us deep down", shallow_us, deep_us);
    return report_ok();
}
