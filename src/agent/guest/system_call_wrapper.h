/* Wraps syscall(), by which some programs set their signals without libc's functions. */
#ifndef AGENT_GUEST_SYSTEM_CALL_WRAPPER_H
#define AGENT_GUEST_SYSTEM_CALL_WRAPPER_H

void system_call_find_original(void);

#endif
