/* Maps a part of its own file again, as V8 does, and runs count_down there for 100 ms. */
#include <fcntl.h>

#include "jit_code.h"

extern const char __ehdr_start[];

PROFILED static void count_down(uint64_t count)
{
    while (count-- > 0)
        __asm__ volatile("");
}

int main(void)
{
    size_t offset = (uintptr_t)count_down - (uintptr_t)__ehdr_start;
    char *page = mmap(NULL, 8192, PROT_READ | PROT_EXEC, MAP_PRIVATE,
                      open("/proc/self/exe", O_RDONLY), (off_t)(offset - offset % 4096));
    CHECK(page != MAP_FAILED, "mmap: %s", strerror(errno));
    run_code(page + offset % 4096, 100);
    return report_ok();
}
