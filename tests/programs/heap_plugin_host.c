/* A C program that loads the library in its first argument, and calls the function in its second.
 */
#include <dlfcn.h>

#include "gauntlet.h"

int main(int argc, char **argv)
{
    CHECK(argc == 3, "give a library and a function");
    void *library = dlopen(argv[1], RTLD_NOW);
    CHECK(library, "%s", dlerror());
    return ((int (*)(void))dlsym(library, argv[2]))();
}
