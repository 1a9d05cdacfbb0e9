/* What the functions of Ruby's VM are for, by their names. */
#ifndef TOOL_DECODE_RUBY_VM_FUNCTIONS_H
#define TOOL_DECODE_RUBY_VM_FUNCTIONS_H

#include "tool/model/profile.h"

struct vm_function {
    enum category category;
    bool is_allocator; /* a wrapper of malloc */
    bool is_known;     /* the name is certainly the VM's */
};

struct vm_function vm_function_named(const char *name);

static inline bool category_is_gc(enum category category)
{
    return category == CATEGORY_GC_MARKING || category == CATEGORY_GC_SWEEPING ||
           category == CATEGORY_GC_OTHER;
}

#endif
