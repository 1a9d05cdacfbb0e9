#include "agent/heap/hooks/entry_points.h"

#include <string.h>

static const struct entry_point standard[] = {
    { "malloc", EFFECT_ALLOCATE, "s" },
    { "valloc", EFFECT_ALLOCATE, "s" },
    { "pvalloc", EFFECT_ALLOCATE, "s" },
    { "calloc", EFFECT_ALLOCATE, "ss" },
    { "realloc", EFFECT_ALLOCATE, "bs" },
    { "memalign", EFFECT_ALLOCATE, "-s" },
    { "aligned_alloc", EFFECT_ALLOCATE, "-s" },
    { "posix_memalign", EFFECT_ALLOCATE, "o-s" },
    { "free", EFFECT_FREE, "b" },
    { "cfree", EFFECT_FREE, "b" },
    { "free_sized", EFFECT_FREE, "b" },
    { "free_aligned_sized", EFFECT_FREE, "b" },
};

static const struct entry_point address_space[] = {
    { "mmap", EFFECT_MMAP, "" },
    { "mmap64", EFFECT_MMAP, "" },
    { "munmap", EFFECT_MUNMAP, "" },
    { "mremap", EFFECT_MREMAP, "" },
    { "mprotect", EFFECT_MPROTECT, "" },
    { "sbrk", EFFECT_SBRK, "" },
    { "pthread_attr_setstack", EFFECT_SET_STACK, "" },
    { "makecontext", EFFECT_MAKE_CONTEXT, "" },
};

/* libc builds those that it has on malloc, whose hook sees the blocks. */
static const struct entry_point extensions[] = {
    { "reallocarray", EFFECT_ALLOCATE, "bss" },
    { "reallocarr", EFFECT_ALLOCATE, "Bss" },
    { "reallocf", EFFECT_ALLOCATE_OR_FREE, "bs" },
    { "strdup", EFFECT_DUPLICATE, "" },
    { "strndup", EFFECT_DUPLICATE, "" },
    { "__posix_memalign", EFFECT_ALLOCATE, "o-s" },
    { "vfree", EFFECT_FREE, "b" },
};

static const struct entry_point operators[] = {
    { "_Znwm", EFFECT_ALLOCATE, "s" },
    { "_Znam", EFFECT_ALLOCATE, "s" },
    { "_ZnwmRKSt9nothrow_t", EFFECT_ALLOCATE, "s" },
    { "_ZnamRKSt9nothrow_t", EFFECT_ALLOCATE, "s" },
    { "_ZnwmSt11align_val_t", EFFECT_ALLOCATE, "s" },
    { "_ZnamSt11align_val_t", EFFECT_ALLOCATE, "s" },
    { "_ZnwmSt11align_val_tRKSt9nothrow_t", EFFECT_ALLOCATE, "s" },
    { "_ZnamSt11align_val_tRKSt9nothrow_t", EFFECT_ALLOCATE, "s" },
    { "_ZdlPv", EFFECT_FREE, "b" },
    { "_ZdaPv", EFFECT_FREE, "b" },
    { "_ZdlPvRKSt9nothrow_t", EFFECT_FREE, "b" },
    { "_ZdaPvRKSt9nothrow_t", EFFECT_FREE, "b" },
    { "_ZdlPvSt11align_val_t", EFFECT_FREE, "b" },
    { "_ZdaPvSt11align_val_t", EFFECT_FREE, "b" },
    { "_ZdlPvSt11align_val_tRKSt9nothrow_t", EFFECT_FREE, "b" },
    { "_ZdaPvSt11align_val_tRKSt9nothrow_t", EFFECT_FREE, "b" },
    { "_ZdlPvm", EFFECT_FREE, "b" },
    { "_ZdaPvm", EFFECT_FREE, "b" },
    { "_ZdlPvmSt11align_val_t", EFFECT_FREE, "b" },
    { "_ZdaPvmSt11align_val_t", EFFECT_FREE, "b" },
};

static const struct entry_point jemalloc[] = {
    { "mallocx", EFFECT_ALLOCATE, "s" },
    { "rallocx", EFFECT_ALLOCATE, "bs" },
    { "xallocx", EFFECT_RESIZE_IN_PLACE, "bs" },
    { "dallocx", EFFECT_FREE, "b" },
    { "sdallocx", EFFECT_FREE, "b" },
};

static const struct entry_point tcmalloc[] = {
    { "malloc_skip_new_handler", EFFECT_ALLOCATE, "s" },
    { "new", EFFECT_ALLOCATE, "s" },
    { "new_nothrow", EFFECT_ALLOCATE, "s" },
    { "new_aligned", EFFECT_ALLOCATE, "s" },
    { "new_aligned_nothrow", EFFECT_ALLOCATE, "s" },
    { "newarray", EFFECT_ALLOCATE, "s" },
    { "newarray_nothrow", EFFECT_ALLOCATE, "s" },
    { "newarray_aligned", EFFECT_ALLOCATE, "s" },
    { "newarray_aligned_nothrow", EFFECT_ALLOCATE, "s" },
    { "delete", EFFECT_FREE, "b" },
    { "delete_nothrow", EFFECT_FREE, "b" },
    { "delete_sized", EFFECT_FREE, "b" },
    { "delete_aligned", EFFECT_FREE, "b" },
    { "delete_aligned_nothrow", EFFECT_FREE, "b" },
    { "delete_sized_aligned", EFFECT_FREE, "b" },
    { "deletearray", EFFECT_FREE, "b" },
    { "deletearray_nothrow", EFFECT_FREE, "b" },
    { "deletearray_sized", EFFECT_FREE, "b" },
    { "deletearray_aligned", EFFECT_FREE, "b" },
    { "deletearray_aligned_nothrow", EFFECT_FREE, "b" },
    { "deletearray_sized_aligned", EFFECT_FREE, "b" },
};

/* Each is there twice: for the thread's default heap, and for a heap that is given first. */
static const struct entry_point mimalloc_heaps[] = {
    { "malloc", EFFECT_ALLOCATE, "s" },
    { "malloc_small", EFFECT_ALLOCATE, "s" },
    { "malloc_aligned", EFFECT_ALLOCATE, "s" },
    { "malloc_aligned_at", EFFECT_ALLOCATE, "s" },
    { "zalloc", EFFECT_ALLOCATE, "s" },
    { "zalloc_small", EFFECT_ALLOCATE, "s" },
    { "zalloc_aligned", EFFECT_ALLOCATE, "s" },
    { "zalloc_aligned_at", EFFECT_ALLOCATE, "s" },
    { "alloc_new", EFFECT_ALLOCATE, "s" },
    { "mallocn", EFFECT_ALLOCATE, "ss" },
    { "calloc", EFFECT_ALLOCATE, "ss" },
    { "calloc_aligned", EFFECT_ALLOCATE, "ss" },
    { "calloc_aligned_at", EFFECT_ALLOCATE, "ss" },
    { "alloc_new_n", EFFECT_ALLOCATE, "ss" },
    { "realloc", EFFECT_ALLOCATE, "bs" },
    { "realloc_aligned", EFFECT_ALLOCATE, "bs" },
    { "realloc_aligned_at", EFFECT_ALLOCATE, "bs" },
    { "rezalloc", EFFECT_ALLOCATE, "bs" },
    { "rezalloc_aligned", EFFECT_ALLOCATE, "bs" },
    { "rezalloc_aligned_at", EFFECT_ALLOCATE, "bs" },
    { "reallocn", EFFECT_ALLOCATE, "bss" },
    { "recalloc", EFFECT_ALLOCATE, "bss" },
    { "recalloc_aligned", EFFECT_ALLOCATE, "bss" },
    { "recalloc_aligned_at", EFFECT_ALLOCATE, "bss" },
    { "reallocf", EFFECT_ALLOCATE_OR_FREE, "bs" },
    { "strdup", EFFECT_DUPLICATE, "" },
    { "strndup", EFFECT_DUPLICATE, "" },
    { "realpath", EFFECT_DUPLICATE, "-u" },
};

static const struct entry_point mimalloc[] = {
    { "new", EFFECT_ALLOCATE, "s" },
    { "new_nothrow", EFFECT_ALLOCATE, "s" },
    { "new_aligned", EFFECT_ALLOCATE, "s" },
    { "new_aligned_nothrow", EFFECT_ALLOCATE, "s" },
    { "new_n", EFFECT_ALLOCATE, "ss" },
    { "new_realloc", EFFECT_ALLOCATE, "bs" },
    { "expand", EFFECT_ALLOCATE, "bs" },
    { "_expand", EFFECT_ALLOCATE, "bs" },
    { "new_reallocn", EFFECT_ALLOCATE, "bss" },
    { "aligned_recalloc", EFFECT_ALLOCATE, "bss" },
    { "aligned_offset_recalloc", EFFECT_ALLOCATE, "bss" },
    { "mbsdup", EFFECT_DUPLICATE, "" },
    { "free_size", EFFECT_FREE, "b" },
    { "free_aligned", EFFECT_FREE, "b" },
    { "free_size_aligned", EFFECT_FREE, "b" },
    { "heap_destroy", EFFECT_DESTROY_HEAP, "" },
};

static const struct entry_point tbb[] = {
    { "aligned_malloc", EFFECT_ALLOCATE, "s" },
    { "aligned_realloc", EFFECT_ALLOCATE, "bs" },
    { "aligned_free", EFFECT_FREE, "b" },
};

static const struct entry_point boehm[] = {
    { "malloc", EFFECT_ALLOCATE, "s" },
    { "malloc_atomic", EFFECT_ALLOCATE, "s" },
    { "malloc_uncollectable", EFFECT_ALLOCATE, "s" },
    { "malloc_atomic_uncollectable", EFFECT_ALLOCATE, "s" },
    { "malloc_ignore_off_page", EFFECT_ALLOCATE, "s" },
    { "malloc_atomic_ignore_off_page", EFFECT_ALLOCATE, "s" },
    { "memalign", EFFECT_ALLOCATE, "-s" },
    { "realloc", EFFECT_ALLOCATE, "bs" },
    { "free", EFFECT_FREE, "b" },
    { "malloc_kind", EFFECT_ALLOCATE, "s" },
    { "generic_malloc", EFFECT_ALLOCATE, "s" },
    { "generic_malloc_ignore_off_page", EFFECT_ALLOCATE, "s" },
    { "generic_malloc_uncollectable", EFFECT_ALLOCATE, "s" },
    { "malloc_explicitly_typed", EFFECT_ALLOCATE, "s" },
    { "malloc_explicitly_typed_ignore_off_page", EFFECT_ALLOCATE, "s" },
    { "gcj_malloc", EFFECT_ALLOCATE, "s" },
    { "gcj_malloc_ignore_off_page", EFFECT_ALLOCATE, "s" },
    { "finalized_malloc", EFFECT_ALLOCATE, "s" },
    { "calloc_explicitly_typed", EFFECT_ALLOCATE, "ss" },
};

enum { ANY_ALLOCATOR = LIBRARY_ALLOCATOR | LIBRARY_UNKNOWN };

#define ITEMS(table) table, COUNT_OF(table)

const struct entry_point_group entry_point_groups[] = {
    { LIBRARY_LIBC | ANY_ALLOCATOR, "", ITEMS(standard) },
    { LIBRARY_LIBC, "", ITEMS(address_space) },
    { ANY_ALLOCATOR, "", ITEMS(operators) },
    { ANY_ALLOCATOR, "", ITEMS(extensions) },
    { LIBRARY_LIBC | ANY_ALLOCATOR, "__libc_", ITEMS(standard) },
    { ANY_ALLOCATOR, "", ITEMS(jemalloc) },
    { ANY_ALLOCATOR, "je_", ITEMS(standard) },
    { ANY_ALLOCATOR, "je_", ITEMS(jemalloc) },
    { ANY_ALLOCATOR, "tc_", ITEMS(standard) },
    { ANY_ALLOCATOR, "tc_", ITEMS(tcmalloc) },
    { ANY_ALLOCATOR, "mi_", ITEMS(standard) },
    { ANY_ALLOCATOR, "mi_", ITEMS(extensions) },
    { ANY_ALLOCATOR, "mi_", ITEMS(mimalloc) },
    { ANY_ALLOCATOR, "mi_", ITEMS(mimalloc_heaps) },
    { ANY_ALLOCATOR, "mi_heap_", ITEMS(mimalloc_heaps), 1 },
    { ANY_ALLOCATOR, "scalable_", ITEMS(standard) },
    { ANY_ALLOCATOR, "scalable_", ITEMS(tbb) },
    { LIBRARY_COLLECTOR, "GC_", ITEMS(boehm) },
    { 0 },
};

enum library_kind entry_points_kind_of(const char *path)
{
    static const struct {
        const char *prefix;
        enum library_kind kind;
    } libraries[] = {
        { "libc.so.", LIBRARY_LIBC },           { "libjemalloc", LIBRARY_ALLOCATOR },
        { "libtcmalloc", LIBRARY_ALLOCATOR },   { "libmimalloc", LIBRARY_ALLOCATOR },
        { "libtbbmalloc.", LIBRARY_ALLOCATOR }, { "libgc.so", LIBRARY_COLLECTOR },
    };
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        if (strncmp(name, libraries[i].prefix, strlen(libraries[i].prefix)) == 0)
            return libraries[i].kind;
    }
    return LIBRARY_UNKNOWN;
}
