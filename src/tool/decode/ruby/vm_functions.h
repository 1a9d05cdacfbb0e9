/* What the functions of Ruby's VM are for, by their names. */
#ifndef TOOL_DECODE_RUBY_VM_FUNCTIONS_H
#define TOOL_DECODE_RUBY_VM_FUNCTIONS_H

#include "tool/model/profile.h"

enum vm_trait {
    VM_INTERPRETS = 1,      /* the interpreter's loop */
    VM_IS_ALLOCATOR = 2,    /* a wrapper of malloc */
    VM_CALLS_C_METHODS = 4, /* for the interpreter, and so never for such a method */
};

struct vm_function {
    enum category category;
    unsigned traits;
    bool is_known; /* the name is certainly the VM's */
};

struct vm_function vm_function_named(const char *name);

static inline bool category_is_gc(enum category category)
{
    return category == CATEGORY_GC_MARKING || category == CATEGORY_GC_SWEEPING ||
           category == CATEGORY_GC_OTHER;
}

#endif
