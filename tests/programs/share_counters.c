/* Preloaded into chiri, it stands in for a processor with too few counters: a hardware event counts
 * page faults, and reads as if it had had its counter for a quarter of the time. */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_DESCRIPTORS = 65536, ARGUMENTS = 6 };
enum { COUNT, ENABLED, RUNNING };

static bool is_hardware[MOST_DESCRIPTORS];

long syscall(long number, ...)
{
    long words[ARGUMENTS];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < ARGUMENTS; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    struct perf_event_attr event = { .type = PERF_TYPE_SOFTWARE };
    if (number == SYS_perf_event_open)
        event = *(const struct perf_event_attr *)words[0];
    bool is_replaced = event.type == PERF_TYPE_HARDWARE;
    if (is_replaced) {
        event.type = PERF_TYPE_SOFTWARE;
        event.config = PERF_COUNT_SW_PAGE_FAULTS;
        words[0] = (long)&event;
    }
    long (*next)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long result = next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (number == SYS_perf_event_open && result >= 0 && result < MOST_DESCRIPTORS)
        is_hardware[result] = is_replaced;
    return result;
}

int close(int descriptor)
{
    if (descriptor >= 0 && descriptor < MOST_DESCRIPTORS)
        is_hardware[descriptor] = false;
    return (int)syscall(SYS_close, descriptor);
}

ssize_t read(int descriptor, void *into, size_t size)
{
    ssize_t result = syscall(SYS_read, descriptor, into, size);
    if (result > (ssize_t)(RUNNING * sizeof(uint64_t)) && descriptor < MOST_DESCRIPTORS &&
        is_hardware[descriptor])
        ((uint64_t *)into)[RUNNING] /= 4;
    return result;
}
