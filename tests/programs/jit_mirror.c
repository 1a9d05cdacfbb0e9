/* Maps a part of its own file again, as V8 does, and runs count_down there for 100 ms. With an
 * argument, that is after the main thread has ended. */
#include <fcntl.h>
#include <pthread.h>

#include "jit_code.h"

extern const char __ehdr_start[];

PROFILED static void count_down(uint64_t count)
{
    while (count-- > 0)
        __asm__ volatile("");
}

static pthread_t main_thread;

static void *outlive_main(void *code)
{
    pthread_join(main_thread, NULL);
    usleep(20000);
    run_code(code, 100);
    exit(report_ok());
}

int main(int argc, char **argv)
{
    (void)argv;
    size_t offset = (uintptr_t)count_down - (uintptr_t)__ehdr_start;
    char *page = mmap(NULL, 8192, PROT_READ | PROT_EXEC, MAP_PRIVATE,
                      open("/proc/self/exe", O_RDONLY), (off_t)(offset - offset % 4096));
    CHECK(page != MAP_FAILED, "mmap: %s", strerror(errno));
    if (argc > 1) {
        main_thread = pthread_self();
        pthread_create(&(pthread_t){ 0 }, NULL, outlive_main, page + offset % 4096);
        pthread_exit(NULL);
    }
    run_code(page + offset % 4096, 100);
    return report_ok();
}
