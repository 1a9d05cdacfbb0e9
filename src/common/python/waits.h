/* Waits for the GIL. */
#ifndef COMMON_PYTHON_WAITS_H
#define COMMON_PYTHON_WAITS_H

#include "common/python/target.h"
#include "common/wall/wait.h"

/* If the thread sleeps on the GIL of any interpreter, says so, and which thread holds it. */
void python_waits_explain(const struct python_target *target, struct stack_window *memory,
                          struct wait *wait);

#endif
