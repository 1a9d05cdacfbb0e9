/* Ruby, seen from outside its process. */
#ifndef TOOL_PROCESS_RUBY_INTERPRETER_H
#define TOOL_PROCESS_RUBY_INTERPRETER_H

#include "tool/process/interpreter.h"

extern const struct interpreter ruby_interpreter;

#endif
