/* A library that only passes malloc and free on, as tracers do. Built with sibling calls, it leaves
 * no frame. */
#include <dlfcn.h>
#include <stdlib.h>

void __libc_free(void *block);

void *malloc(size_t size)
{
    static void *(*next)(size_t);
    if (!next)
        next = dlsym(RTLD_NEXT, "malloc");
    return next(size);
}

void free(void *block)
{
    __libc_free(block);
}
