/* libdw and the recursive readers need far more stack than a small ulimit -s leaves. The limit
 * itself must stay: the program inherits it, and a hard one cannot be raised. */
#ifndef TOOL_UTIL_ROOMY_STACK_H
#define TOOL_UTIL_ROOMY_STACK_H

/* Calls `function` with the usual 8 MiB of stack, whatever the limit. */
void roomy_stack_call(void (*function)(void));

#endif
