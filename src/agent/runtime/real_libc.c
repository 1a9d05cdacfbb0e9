#include "agent/runtime/real_libc.h"

#include "agent/runtime/export.h"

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

void real_libc_find(void)
{
#define FIND(name, version) real_##name = find(#name, version);
    EACH_FUNCTION(FIND)
}
