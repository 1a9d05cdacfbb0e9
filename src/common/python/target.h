/* All that the readers of this folder know about one CPython, in this process or in another.
 *
 * They call nothing in it and have no globals. They read its memory only through a stack_window,
 * and bound every loop, so that garbage gives a failure. All of them are async-signal-safe. Start
 * at stack.h. */
#ifndef COMMON_PYTHON_TARGET_H
#define COMMON_PYTHON_TARGET_H

#include "common/python/layout.h"
#include "common/python/records.h"
#include "common/unwind/memory.h"

/* Every CPython exports it. */
#define PYTHON_TELLING_SYMBOL "PyEval_EvalCode"

/* The address at which one executable or library exports `name`, or 0. */
typedef uintptr_t python_symbol_finder(void *module, const char *name);

/* False unless the module is a CPython. That need not have started yet. */
bool python_target_find(struct python_target *target, struct stack_window *memory,
                        python_symbol_finder *find_symbol, void *module);

/* Whether `type` is that of code objects. */
bool python_is_code_type(struct stack_window *memory, uintptr_t type);

static inline bool python_is_at_least(const struct python_target *target, unsigned minor)
{
    return target->version >= PYTHON_VERSION(minor);
}

/* These give 0 for what cannot be read. */

static inline uintptr_t python_read_word(struct stack_window *memory, uintptr_t address)
{
    uintptr_t word;
    return window_read_word(memory, address, &word) ? word : 0;
}

static inline int32_t python_read_int(struct stack_window *memory, uintptr_t address)
{
    int32_t value;
    return window_read(memory, address, &value, sizeof value) ? value : 0;
}

#endif
