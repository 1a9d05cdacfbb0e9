/* Runs a script in a Ruby that it loads itself, as an editor or a database does. Arguments:
 * libruby's path, the script, and perhaps a major and a minor version for the library to claim
 * instead of its own. It calls ruby_options() only if WITH_OPTIONS is set. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void *library;

static void *find(const char *name)
{
    void *found = dlsym(library, name);
    if (!found) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return found;
}

static void claim_version(int major, int minor)
{
    int *version = find("ruby_api_version");
    uintptr_t page = (uintptr_t)version & -(uintptr_t)getpagesize();
    if (mprotect((void *)page, (uintptr_t)(version + 2) - page, PROT_READ | PROT_WRITE | PROT_EXEC))
        exit(1);
    version[0] = major;
    version[1] = minor;
}

__attribute__((noinline)) static void run_script(const char *script)
{
    ((uintptr_t(*)(const char *))find("rb_eval_string"))(script);
}

int main(int count, char **arguments)
{
    library = count >= 3 ? dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library)
        return 1;
    if (count == 5)
        claim_version(atoi(arguments[3]), atoi(arguments[4]));
    ((void (*)(void *))find("ruby_init_stack"))(&count);
    ((void (*)(void))find("ruby_init"))();
    static char *options[] = { "embedded", "--disable-gems", "-e0", NULL };
    if (getenv("WITH_OPTIONS"))
        ((void *(*)(int, char **))find("ruby_options"))(3, options);
    run_script(arguments[2]);
    return ((int (*)(int))find("ruby_cleanup"))(0);
}
