/* Runs Ruby from the library that its first argument names, which it loads with dlopen. */
#include <dlfcn.h>
#include <stdio.h>

#define FUNCTION(type, name, ...) ((type(*)(__VA_ARGS__))dlsym(library, #name))

int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    if (!library) {
        puts(dlerror());
        return 1;
    }
    FUNCTION(void, ruby_init_stack, void *)(&library);
    FUNCTION(void, ruby_init, void)();
    void *node = FUNCTION(void *, ruby_options, int, char **)(argc - 1, argv + 1);
    return FUNCTION(int, ruby_run_node, void *)(node);
}
