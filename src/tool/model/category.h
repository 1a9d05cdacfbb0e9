/* What kind of work a frame does. Profiles store these numbers: add at the end. */
#ifndef TOOL_MODEL_CATEGORY_H
#define TOOL_MODEL_CATEGORY_H

enum category {
    CATEGORY_NATIVE,  /* the program's own executable, and code of which nothing is known */
    CATEGORY_LIBRARY, /* shared libraries, C extensions among them */
    CATEGORY_KERNEL,
    CATEGORY_INTERPRETED,
    CATEGORY_JIT_CODE,
    CATEGORY_JIT_COMPILING,
    CATEGORY_GC_MARKING,
    CATEGORY_GC_SWEEPING,
    CATEGORY_GC_OTHER,
    CATEGORY_ALLOCATION,
    CATEGORY_VM,
    CATEGORY_WAITING,
    CATEGORY_PROFILER,
    CATEGORY_COUNT
};

/* Reports use language_category_name(), which also says what is interpreted. */
const char *category_name(enum category category);

/* The category of a stack, from that of its caller's stack and its leaf frame's own: memcpy is
 * the collector's work when the collector calls it. */
enum category category_beneath(enum category caller, enum category own);

#endif
