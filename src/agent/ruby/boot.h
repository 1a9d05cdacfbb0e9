/* Watches for a Ruby VM to start. */
#ifndef AGENT_RUBY_BOOT_H
#define AGENT_RUBY_BOOT_H

#include "common/base/compiler.h"

/* Once, when the agent is loaded. */
void ruby_boot_prepare(void);

/* The feature's is_reserving, and what it needs first. Only a VM that is linked in is seen. */
bool ruby_boot_is_reserving(size_t size, uintptr_t caller);
void ruby_boot_watch_reserves(void);

#endif
