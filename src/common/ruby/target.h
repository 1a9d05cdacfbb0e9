/* All that the readers of this folder know about one Ruby VM, in this process or in another.
 *
 * They call nothing in the VM and have no globals. They read its memory only through a
 * stack_window, and bound every loop, so that garbage gives a failure. All of them are
 * async-signal-safe. Start at stack.h. */
#ifndef COMMON_RUBY_TARGET_H
#define COMMON_RUBY_TARGET_H

#include "common/ruby/layout.h"
#include "common/unwind/memory.h"

struct ruby_span {
    uintptr_t start;
    size_t size;
};

struct ruby_target {
    struct ruby_layout layout;
    struct ruby_span module; /* libruby, or the executable that has it linked in */

    /* Functions that are not exported. Without `exec`, Ruby frames follow all native ones. */
    struct ruby_span exec;        /* vm_exec, which begins each run of the interpreter */
    struct ruby_span interpreter; /* vm_exec_core */
    struct ruby_span c_caller;    /* through which that calls methods written in C */

    /* Where a thread has the address of its context: from the thread pointer, or for a dlopened
     * libruby from the thread-local storage of the module with this id. */
    intptr_t context_slot;
    size_t storage_module_id;

    uintptr_t symbols; /* a struct ruby_symbols */
    /* Before Ruby 3.3, the variables in which a class keeps its name and its attached object. */
    ruby_id name_variable;
    ruby_id temporary_name_variable; /* of a class inside an anonymous one */
    ruby_id attached_variable;
    uintptr_t shapes; /* Ruby 3.2's array of struct ruby_shape */
};

static inline bool ruby_span_holds(struct ruby_span span, uintptr_t address)
{
    return address - span.start < span.size;
}

/* 0 when it cannot be read. */
static inline uintptr_t ruby_read_word(struct stack_window *memory, uintptr_t address)
{
    uintptr_t word;
    return window_read_word(memory, address, &word) ? word : 0;
}

/* False for nil, false, small integers and the like. */
static inline bool ruby_is_pointer(ruby_value value)
{
    return value % sizeof value == 0 && value >= 4096;
}

static inline bool ruby_read_object(struct stack_window *memory, ruby_value value,
                                    struct ruby_object *object)
{
    return ruby_is_pointer(value) && window_read(memory, value, object, sizeof *object);
}

static inline bool ruby_object_is_old(const struct ruby_target *target,
                                      const struct ruby_object *object)
{
    return (object->flags & target->layout.old_flags) == target->layout.old_flags;
}

#endif
