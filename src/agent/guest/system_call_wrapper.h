/* Wraps syscall(), by which some programs set their signals without libc's functions. */
#ifndef AGENT_GUEST_SYSTEM_CALL_WRAPPER_H
#define AGENT_GUEST_SYSTEM_CALL_WRAPPER_H

typedef long system_call_function(long number, long, long, long, long, long, long);

/* The syscall() that the wrapper hides. */
extern system_call_function *system_call_original __attribute__((visibility("hidden")));
/* If set, the wrapper jumps to it for mmap, munmap, mremap and mprotect. */
extern system_call_function *system_call_mapping_hook __attribute__((visibility("hidden")));

void system_call_find_original(void);

#endif
