/* Reads the VM's memory with as much care as the moment needs. Async-signal-safe. */
#ifndef AGENT_RUBY_READ_H
#define AGENT_RUBY_READ_H

#include <string.h>

#include "agent/ruby/layout.h"
#include "agent/runtime/memory.h"

enum ruby_care {
    /* The memory is known to be mapped, and to stay so. */
    RUBY_READ_DIRECT,
    /* It may be gone or protected, but nothing changes that now: this thread holds the GVL. */
    RUBY_READ_PROBED,
    /* Another thread may take it away at any time, so the kernel makes the copy. */
    RUBY_READ_COPIED,
};

static inline bool ruby_read(enum ruby_care care, uintptr_t address, void *into, size_t size)
{
    if (care == RUBY_READ_COPIED)
        return memory_copy(address, into, size);
    if (care == RUBY_READ_PROBED)
        return memory_read(address, into, size);
    memcpy(into, (const void *)address, size);
    return true;
}

/* 0 when it cannot be read. */
static inline uintptr_t ruby_read_word(enum ruby_care care, uintptr_t address)
{
    uintptr_t word;
    return ruby_read(care, address, &word, sizeof word) ? word : 0;
}

/* False for nil, false, small integers and the like. */
static inline bool ruby_is_pointer(ruby_value value)
{
    return value % sizeof value == 0 && value >= 4096;
}

static inline bool ruby_read_object(enum ruby_care care, ruby_value value,
                                    struct ruby_object *object)
{
    return ruby_is_pointer(value) && ruby_read(care, value, object, sizeof *object);
}

#endif
