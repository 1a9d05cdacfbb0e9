/* What a new object is counted as. Only its flags and its class have been set yet. For hooks. */
#ifndef AGENT_RUBY_ALLOCATIONS_CLASSES_H
#define AGENT_RUBY_ALLOCATIONS_CLASSES_H

#include "agent/runtime/names.h"
#include "common/ruby/layout.h"

/* Not for hooks. False when this Ruby lacks a function that the rest needs. */
bool classes_prepare(void);

/* Its class; or for an object that programs cannot see, a small number. */
static inline uintptr_t classes_key(ruby_value value)
{
    const struct ruby_object *object = (const struct ruby_object *)value;
    uintptr_t type = object->flags & RUBY_TYPE_MASK;
    if (UNLIKELY(type == RUBY_TYPE_INTERNAL))
        return object->flags & RUBY_INTERNAL_MASK;
    return LIKELY(object->class && type != RUBY_TYPE_INCLUDED) ? object->class : type;
}

struct class_description {
    struct name *name; /* NULL when the agent's memory is spent */
    /* The VM makes it for its own tables and caches, mostly when code runs for the first time. */
    bool is_bookkeeping;
    bool may_be_renamed;
};

struct class_description classes_describe(uintptr_t key);

bool classes_is_ractor(ruby_value value);

#endif
