/* Spends its time in malloc, free and read, and in the PLT on the way. */
#include <fcntl.h>

#include "gauntlet.h"

int main(void)
{
    int descriptor = open("/dev/zero", O_RDONLY);
    for (int64_t deadline = thread_cpu_us() + 200000; thread_cpu_us() < deadline;) {
        char bytes[4096];
        for (int i = 0; i < 100; i++) {
            void *volatile block = malloc(2000 + 16 * i);
            free(block);
        }
        for (int i = 0; i < 10; i++)
            CHECK(read(descriptor, bytes, sizeof bytes) > 0, "read failed");
    }
    return 0;
}
