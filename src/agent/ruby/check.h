/* Checks layout.h against the running VM, and learns the addresses that no table can hold. */
#ifndef AGENT_RUBY_CHECK_H
#define AGENT_RUBY_CHECK_H

/* Needs the GVL, and runs a few lines of Ruby. Returns what failed, or NULL. */
const char *ruby_check_layout(void);

#endif
