/* Finds a variable that is not exported, by following an exported function that only returns it.
 * The function's few instructions are emulated on the process's memory: nothing runs there. */
#ifndef TOOL_PROCESS_RUBY_GETTER_H
#define TOOL_PROCESS_RUBY_GETTER_H

#include "common/unwind/memory.h"

struct getter_result {
    uintptr_t value;   /* what it returns, with all arguments 0, if it only loads and adds */
    uintptr_t address; /* of the last load that the value came from; or 0 */
    unsigned bit;      /* by how much it was then shifted to the right */
};

/* Both run on either processor. False for code that is no such function, or cannot be read. */
bool getter_follow_x86_64(struct stack_window *memory, uintptr_t function,
                          struct getter_result *result);
bool getter_follow_aarch64(struct stack_window *memory, uintptr_t function,
                           struct getter_result *result);

#endif
