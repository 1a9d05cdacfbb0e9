#include "tool/model/category.h"

/* A frame keeps its caller's category when that binds more tightly than its own. A binding of 0
 * marks a frame that is what it is wherever it runs. */
static const struct {
    const char *name;
    int binding;
} categories[CATEGORY_COUNT] = {
    [CATEGORY_NATIVE] = { "native code", 1 },
    [CATEGORY_LIBRARY] = { "C extensions and libraries", 1 },
    [CATEGORY_KERNEL] = { "kernel", 0 },
    [CATEGORY_INTERPRETED] = { "interpreted", 0 },
    [CATEGORY_JIT_CODE] = { "JIT code", 0 },
    [CATEGORY_JIT_COMPILING] = { "JIT compiling", 3 },
    [CATEGORY_GC_MARKING] = { "GC marking", 5 },
    [CATEGORY_GC_SWEEPING] = { "GC sweeping", 5 },
    [CATEGORY_GC_OTHER] = { "GC other", 4 },
    [CATEGORY_ALLOCATION] = { "allocation", 2 },
    [CATEGORY_VM] = { "VM", 1 },
    [CATEGORY_WAITING] = { "waiting", 0 },
    [CATEGORY_PROFILER] = { "profiler", 0 },
};

const char *category_name(enum category category)
{
    return categories[category].name;
}

enum category category_beneath(enum category caller, enum category own)
{
    int binding = categories[own].binding;
    return binding > 0 && categories[caller].binding > binding ? caller : own;
}
