#include "agent/ruby/machine_stack.h"

#include "agent/runtime/memory.h"

enum { RESERVE_BYTES = 10 * 1024, PROBE_STEP_BYTES = 2048 };

/* Every stack of Ruby's ends at a page that cannot be read. */
enum machine_stack_room machine_stack_probe(void)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    for (size_t depth = RESERVE_BYTES; depth > 0; depth -= PROBE_STEP_BYTES) {
        char byte;
        if (!memory_read(here - depth, &byte, sizeof byte))
            return STACK_ROOM_NONE;
    }
    return STACK_ROOM_LITTLE;
}
