/* Uses an allocator's own functions. Arguments: its name, and the library to load, unless the
 * program has it already. Each function's comment gives its blocks, bytes and live bytes. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PROFILED __attribute__((noinline))

typedef void *any_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static void *library;

#define CALL_PADDED(name, first, second, third, fourth, ...) \
    ((any_function *)dlsym(library, name))((uintptr_t)(first), (uintptr_t)(second), third, fourth)
#define CALL(...) CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0)

#ifdef LINKED_TO_JEMALLOC
void *mallocx(size_t size, int flags);
void sdallocx(void *block, size_t size, int flags);

/* 1000, 100,000,000 and as many */
PROFILED static void keep(void)
{
    for (int i = 0; i < 1000; i++)
        mallocx(100000, 0);
}

/* 1000, 50,000,000 and 0 */
PROFILED static void borrow(void)
{
    for (int i = 0; i < 1000; i++)
        sdallocx(malloc(50000), 50000, 0);
}
#endif

/* 5, 2,440 and 1,030 */
PROFILED static void use_jemalloc(void)
{
    void *block = CALL("rallocx", CALL("mallocx", 100, 0), 1025, 0);
    CALL("xallocx", block, 1030, 0, 0);
    CALL("xallocx", block, 1 << 20, 0, 0);
    CALL("dallocx", CALL("mallocx", 200, 0), 0);
    CALL("sdallocx", CALL("mallocx", 85, 0), 85, 0);
}

/* 6, 2,100 and 1,000 */
PROFILED static void use_tcmalloc(void)
{
    void *block = NULL;
    CALL("tc_realloc", CALL("tc_calloc", 10, 10), 1000);
    CALL("tc_delete_sized", CALL("tc_new", 200), 200);
    CALL("tc_deletearray_aligned", CALL("tc_newarray_aligned", 300, 64), 64);
    CALL("tc_posix_memalign", &block, 64, 400);
    CALL("tc_free_sized", CALL("tc_malloc", 100), 100);
    CALL("tc_free", block);
}

/* 9, 7,606 and 1,006 */
PROFILED static void use_mimalloc(void)
{
    CALL("mi_recalloc", CALL("mi_zalloc", 100), 10, 100);
    CALL("mi_strdup", "hello");
    CALL("mi_free", CALL("mi_malloc_aligned", 200, 256));
    CALL("mi_free", CALL("reallocarray", CALL("mi_new", 300), 10, 100));
    void *heap = CALL("mi_heap_new", 0);
    CALL("mi_heap_calloc", heap, 10, 100);
    for (int i = 0; i < 2; i++)
        CALL("mi_heap_malloc_aligned", heap, 2000, 4096);
    CALL("mi_heap_destroy", heap);
}

/* 3, 1,300 and 1,000 */
PROFILED static void use_tbb(void)
{
    CALL("scalable_realloc", CALL("scalable_malloc", 100), 1000);
    CALL("scalable_aligned_free", CALL("scalable_aligned_malloc", 200, 64));
}

/* 3, 600 and 300 */
PROFILED static void use_boehm(void)
{
    enum { POINTER_FREE = 0, NORMAL = 1 };
    CALL("GC_free", CALL("GC_malloc", 100));
    CALL("GC_free", CALL("GC_generic_malloc", 200, NORMAL));
    CALL("GC_malloc_kind", 300, POINTER_FREE);
}

/* 200,000 blocks of 1,024 bytes, by functions that an allocator builds on its others. */
PROFILED static void use_often(void)
{
    any_function *aligned_new = dlsym(library, "_ZnwmSt11align_val_t");
    for (int i = 0; i < 100000; i++) {
        free(aligned_new(1024, 64, 0, 0));
        void *volatile block = calloc(4, 256);
        free(block);
    }
}

int main(int count, char **words)
{
    library = count > 2 ? dlopen(words[2], RTLD_NOW) : RTLD_DEFAULT;
    const char *name = count > 1 ? words[1] : "";
    if (strcmp(name, "jemalloc") == 0)
        use_jemalloc();
    else if (strcmp(name, "tcmalloc") == 0)
        use_tcmalloc();
    else if (strcmp(name, "mimalloc") == 0)
        use_mimalloc();
    else if (strcmp(name, "tbb") == 0)
        use_tbb();
    else if (strcmp(name, "boehm") == 0)
        use_boehm();
    else if (strcmp(name, "often") == 0)
        use_often();
#ifdef LINKED_TO_JEMALLOC
    keep();
    borrow();
#endif
    puts("ok");
}
