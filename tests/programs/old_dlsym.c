/* dlsym() as it was up to glibc 2.35, where RTLD_NEXT gives a function's oldest version. Must be
 * built with tail calls, for the answer depends on the caller. */
#include <dlfcn.h>
#include <string.h>

void *dlsym(void *library, const char *name)
{
    if (library == RTLD_NEXT &&
        (strcmp(name, "timer_create") == 0 || strcmp(name, "lio_listio") == 0))
        return dlvsym(library, name, "GLIBC_2.2.5");
    void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    return real(library, name);
}
