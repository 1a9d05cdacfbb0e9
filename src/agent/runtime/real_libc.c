#include "agent/runtime/real_libc.h"

#include <linux/prctl.h>

#include "agent/runtime/export.h"
#include "common/base/system_call.h"

#if defined(__x86_64__)
#define FIRST_VERSION "GLIBC_2.2.5"
#define MEMCPY_VERSION "GLIBC_2.14"
#else
#define FIRST_VERSION "GLIBC_2.17"
#define MEMCPY_VERSION FIRST_VERSION
#endif

#define EACH_FUNCTION(ROW)           \
    ROW(clock_gettime, "GLIBC_2.17") \
    ROW(memchr, FIRST_VERSION)       \
    ROW(memcmp, FIRST_VERSION)       \
    ROW(memcpy, MEMCPY_VERSION)      \
    ROW(memmove, FIRST_VERSION)      \
    ROW(mempcpy, FIRST_VERSION)      \
    ROW(memset, FIRST_VERSION)       \
    ROW(strchr, FIRST_VERSION)       \
    ROW(strcmp, FIRST_VERSION)       \
    ROW(strcspn, FIRST_VERSION)      \
    ROW(strlen, FIRST_VERSION)       \
    ROW(strncmp, FIRST_VERSION)      \
    ROW(strnlen, FIRST_VERSION)      \
    ROW(strrchr, FIRST_VERSION)      \
    ROW(strstr, FIRST_VERSION)

/* All take and give words, and ignore those that they do not need. */
typedef uintptr_t libc_function(uintptr_t, uintptr_t, uintptr_t);

/* The others define no versions. */
static libc_function *find(const char *name, const char *version)
{
    void *found = dlvsym(RTLD_DEFAULT, name, version);
    return (libc_function *)(found ? found : export_find_next(name));
}

/* A hidden definition, which the linker prefers to any outside the agent. */
#define DEFINE(name, version)                                                  \
    static libc_function *real_##name;                                         \
    libc_function bound_##name __asm__(#name);                                 \
    uintptr_t bound_##name(uintptr_t first, uintptr_t second, uintptr_t third) \
    {                                                                          \
        if (UNLIKELY(!real_##name))                                            \
            real_libc_find();                                                  \
        return real_##name(first, second, third);                              \
    }
EACH_FUNCTION(DEFINE)

static uintptr_t ask_kernel_for_time(uintptr_t clock, uintptr_t time, uintptr_t unused)
{
    (void)unused;
    return SYSTEM_CALL(SYS_clock_gettime, clock, time) < 0 ? UINTPTR_MAX : 0;
}

void real_libc_avoid_vdso(void)
{
    real_clock_gettime = ask_kernel_for_time;
}

bool real_libc_avoids_vdso(void)
{
    return real_clock_gettime == ask_kernel_for_time;
}

void real_libc_check_counter(void)
{
    int state = PR_TSC_ENABLE;
    if (!real_libc_avoids_vdso())
        SYSTEM_CALL(SYS_prctl, PR_GET_TSC, &state);
    if (state == PR_TSC_SIGSEGV)
        real_libc_avoid_vdso();
}

void real_libc_find(void)
{
#define FIND(name, version) real_##name = real_##name ? real_##name : find(#name, version);
    EACH_FUNCTION(FIND)
}
