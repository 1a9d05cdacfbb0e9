/* Allocates and frees by ways that do not lead to the first malloc and free in the program's scope.
 * Built with -DPLUGIN it is the plugin. Arguments: the way, and the plugin's path.
 *
 * Each way has 100 live blocks of 1,000 bytes in `leak`, and none in `lend`, which allocates 50.
 * The plugins also leak 1,000 bytes in leak_at_load, 6 in leak_copy and 1 MiB in leak_mapping. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define PROFILED __attribute__((noinline))

enum { BLOCK_BYTES = 1000, LEAKED = 100, LENT = 50, MAPPING_BYTES = 1 << 20 };

typedef void *allocate_function(size_t);
typedef void free_function(void *);

static void *volatile kept;

#ifdef PLUGIN
PROFILED __attribute__((constructor)) static void leak_at_load(void)
{
    kept = malloc(BLOCK_BYTES);
}

PROFILED static void leak_copy(const char *text)
{
    kept = strdup(text);
}

PROFILED static void leak_mapping(void)
{
    char *both =
        mmap(NULL, 2 * MAPPING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(both, MAPPING_BYTES);
}

allocate_function *const plugin_allocate = malloc;

void plugin_free(void *block)
{
    free(block);
}

void plugin_leak(const char *text)
{
    leak_copy(text);
    leak_mapping();
}
#else
allocate_function __libc_malloc;
free_function __libc_free;

PROFILED static void leak(allocate_function *allocate)
{
    for (int i = 0; i < LEAKED; i++)
        kept = allocate(BLOCK_BYTES);
}

PROFILED static void lend(allocate_function *allocate, free_function *release)
{
    void *blocks[LENT];
    for (int i = 0; i < LENT; i++)
        blocks[i] = allocate(BLOCK_BYTES);
    for (int i = 0; i < LENT; i++)
        release(blocks[i]);
}

static void use_plugin(void *plugin, int shares_heap)
{
    allocate_function *allocate = *(allocate_function **)dlsym(plugin, "plugin_allocate");
    leak(allocate);
    ((void (*)(const char *))dlsym(plugin, "plugin_leak"))("hello");
    lend(shares_heap ? malloc : allocate, dlsym(plugin, "plugin_free"));
}

/* The second libc is likely to be loaded where the first was. */
static void *open_in_reused_namespace(const char *path)
{
    dlclose(dlmopen(LM_ID_NEWLM, "libm.so.6", RTLD_NOW));
    return dlmopen(LM_ID_NEWLM, path, RTLD_LAZY);
}

int main(int count, char **words)
{
    const char *way = count > 2 ? words[1] : "";
    if (strcmp(way, "deep") == 0) {
        use_plugin(dlopen(words[2], RTLD_NOW | RTLD_DEEPBIND), !getenv("OTHER_ALLOCATOR"));
    } else if (strcmp(way, "namespace") == 0) {
        use_plugin(open_in_reused_namespace(words[2]), 0);
    } else if (strcmp(way, "handle") == 0) {
        void *libc = dlopen("libc.so.6", RTLD_NOW);
        leak(dlsym(libc, "malloc"));
        lend(getenv("OTHER_ALLOCATOR") ? (allocate_function *)dlsym(libc, "malloc") : malloc,
             dlsym(libc, "free"));
    } else {
        leak(__libc_malloc);
        lend(getenv("OTHER_ALLOCATOR") ? __libc_malloc : malloc, __libc_free);
    }
    /* Programs take these for a sign of the allocator. */
    printf("%s %d %d\n", dlerror() ? "error" : "ok", !!dlsym(RTLD_DEFAULT, "mallocx"),
           !!dlsym(RTLD_DEFAULT, "mi_malloc"));
}
#endif
