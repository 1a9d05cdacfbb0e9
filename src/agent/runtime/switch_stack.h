#ifndef AGENT_RUNTIME_SWITCH_STACK_H
#define AGENT_RUNTIME_SWITCH_STACK_H

/* Calls function(argument) with the stack pointer at `top`, which is aligned to 16 bytes. */
void switch_stack(void *argument, void (*function)(void *), void *top);

#endif
