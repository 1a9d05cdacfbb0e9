/* Checks a layout against the running VM, and learns the addresses that no table can hold. */
#ifndef AGENT_RUBY_CHECK_H
#define AGENT_RUBY_CHECK_H

#include "common/ruby/layout.h"

/* Fills in ruby_vm. Needs the GVL, and runs a few lines of Ruby. Returns what failed, or NULL when
 * frames can be read; what is then still missing is in ruby_vm.unknown. */
const char *ruby_check_layout(const struct ruby_layout *layout);

#endif
