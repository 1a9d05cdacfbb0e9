/* Preloaded into chiri, it stands in for a machine with two kinds of core, which CORE_UNITS lists,
 * and a kernel that refuses an event that names its kind. The first processor is of the first kind.
 * Each hardware counter counts nanoseconds. */
#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

int glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found)
{
    return NEXT(glob)(strstr(pattern, "event_source") ? getenv("CORE_UNITS") : pattern, flags,
                      on_error, found);
}

long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    struct perf_event_attr attributes;
    if (number == SYS_perf_event_open &&
        (attributes = *(struct perf_event_attr *)words[0]).type == PERF_TYPE_HARDWARE) {
        if (attributes.config >> 32) {
            errno = ENOENT;
            return -1;
        }
        attributes.type = PERF_TYPE_SOFTWARE;
        attributes.config = PERF_COUNT_SW_TASK_CLOCK;
        words[0] = (long)&attributes;
        words[2] = (int)words[2] < 0 ? 0 : words[2];
    }
    return NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
