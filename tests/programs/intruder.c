/* Stands in front of libc, as sanitizers and faketime do, and dies when the agent calls it. */
#include <dlfcn.h>
#include <string.h>

typedef long function(long, long, long, long, long, long, long);

static function *find(const char *name, const void *caller)
{
    Dl_info library;
    if (dladdr(caller, &library) && strstr(library.dli_fname, "libchiri"))
        __builtin_trap();
    return (function *)dlsym(RTLD_NEXT, name);
}

#define INTRUDE(name)                                                                             \
    function own_##name __asm__(#name);                                                           \
    long own_##name(long one, long two, long three, long four, long five, long six, long seven)   \
    {                                                                                             \
        return find(#name, __builtin_return_address(0))(one, two, three, four, five, six, seven); \
    }

INTRUDE(clock_gettime)
INTRUDE(clone)
INTRUDE(memcpy)
INTRUDE(memset)
INTRUDE(strlen)
