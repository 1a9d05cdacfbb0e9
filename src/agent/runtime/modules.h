/* The executable and libraries of the process, found when a stack first leads into them. dlopen()
 * is not wrapped, and no lock of the loader's is taken. Async-signal-safe, but for
 * modules_prepare(). */
#ifndef AGENT_RUNTIME_MODULES_H
#define AGENT_RUNTIME_MODULES_H

#include "agent/runtime/thread.h"

/* Keeps the tables of the modules that a walk finds readable: a library can be unloaded while it is
 * on a stack, even a running thread's. dlclose() waits for a hold. A hold that comes later does not
 * wait, but makes do with copies. All zeroes at first. */
struct modules_hold {
    bool is_inside_gate;
    bool is_beside_unloading; /* code must then be read by memory_copy() */
};

/* `is_from_start`: what is loaded now came with the program, and so is never unloaded. */
void modules_prepare(bool is_from_start);
/* The module at `address` will never be unloaded either. Not async-signal-safe. */
void modules_note_permanent(const void *address);
void modules_reset_in_child(void);

/* The module that holds `address` now, written to the spool if it is new there; or NULL. Other
 * contents at the same address are another module. For a thread inside the agent. */
const struct unwind_module *modules_find(struct thread *thread, uintptr_t address);

/* The same, for a caller that reads the module's tables or code until modules_release(). */
const struct unwind_module *modules_find_and_hold(struct thread *thread, struct modules_hold *hold,
                                                  uintptr_t address);
void modules_release(struct modules_hold *hold);

/* FRAME_NATIVE or FRAME_GENERATED. */
frame_word modules_frame(struct thread *thread, uintptr_t address);

/* Whether the code at `address` came with the program, and so stays there. */
bool modules_is_permanent(uintptr_t address);
bool modules_is_in_agent(uintptr_t address);
bool modules_program_is_go(void);

#endif
