/* Runs the agent's own Ruby code where no interrupt of the program's can land in it.
 *
 * Ruby delivers Thread#raise, Thread#kill, signals and traps inside whatever code is running. The
 * agent could not pass one on: its code also runs from getenv() and from postponed jobs, whose
 * exceptions Ruby drops. So it masks them, and Ruby delivers them at the program's next check. */
#ifndef AGENT_RUBY_INTERRUPTS_H
#define AGENT_RUBY_INTERRUPTS_H

#include "common/ruby/layout.h"

/* Returns what `function` returns, or false (0) if it raises; that exception is dropped. Needs the
 * GVL. Until ruby_discover_context() has succeeded nothing is masked, so `function` must then
 * call no Ruby method. */
ruby_value ruby_call_uninterrupted(ruby_value (*function)(ruby_value), ruby_value argument);

#endif
