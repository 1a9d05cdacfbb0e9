/* The executable and libraries of the process, found when a stack first leads into them. dlopen()
 * is not wrapped, and no lock of the loader's is taken. Async-signal-safe, but for
 * modules_prepare(). */
#ifndef AGENT_RUNTIME_MODULES_H
#define AGENT_RUNTIME_MODULES_H

#include "agent/runtime/thread.h"

/* Closed during dlclose(). A module can go while it is on a stack that is not the caller's own. */
extern struct gate modules_unloading_gate;

/* `is_from_start`: what is loaded now came with the program, and so is never unloaded. */
void modules_prepare(bool is_from_start);

/* The module that holds `address` now, written to the spool if it is new there; or NULL. Other
 * contents at the same address are another module. For a thread inside the agent. */
const struct unwind_module *modules_find(struct thread *thread, uintptr_t address);

/* FRAME_NATIVE or FRAME_GENERATED. */
frame_word modules_frame(struct thread *thread, uintptr_t address);

/* Whether the code at `address` came with the program, and so stays there. */
bool modules_is_permanent(uintptr_t address);
bool modules_is_in_agent(uintptr_t address);
bool modules_program_is_go(void);

#endif
