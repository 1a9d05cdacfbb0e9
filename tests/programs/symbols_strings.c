/* Spends equal times in three functions that libc picks for the processor. */
#include "gauntlet.h"

#define REPEAT(call)                                                                \
    for (int64_t deadline = thread_cpu_us() + 60000; thread_cpu_us() < deadline;) { \
        keep((void *)(uintptr_t)(call));                                            \
    }

int main(void)
{
    static char text[1 << 22];
    memset(text, 'a', sizeof text - 1);
    REPEAT(strlen(text))
    REPEAT(memcmp(text, text + 1, sizeof text - 2))
    REPEAT(strchr(text, 'b'))
    return 0;
}
