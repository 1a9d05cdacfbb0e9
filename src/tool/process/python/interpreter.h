/* CPython, seen from outside its process. */
#ifndef TOOL_PROCESS_PYTHON_INTERPRETER_H
#define TOOL_PROCESS_PYTHON_INTERPRETER_H

#include "tool/process/interpreter.h"

extern const struct interpreter python_interpreter;

#endif
