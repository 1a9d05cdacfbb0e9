/* Preloaded, it gives glibc the version of RHEL 9's. */
#include <gnu/libc-version.h>

const char *gnu_get_libc_version(void)
{
    return "2.34";
}
