/* Follows the VM from its start to its end, and tells the modes that work with it. */
#ifndef AGENT_RUBY_ATTACH_H
#define AGENT_RUBY_ATTACH_H

#include <stdbool.h>

/* The module that holds `address` is a VM that is far enough along to take postponed jobs, and
 * the calling thread one of its own. */
void ruby_vm_notice(const void *address);

/* For code that Ruby has loaded, with the GVL held and outside the agent: finds the VM, checks it
 * and tells the clients, unless that has been done. Returns ruby_vm_is_ready(). */
bool ruby_vm_attach(void);
/* Sleeps as Ruby code does while another thread is checking it, and so may raise. */
void ruby_vm_await_check(void);

/* at_exit blocks that are older than a late-loaded agent run after the clients' `ending`. From one
 * of those, this makes the VM ready again until the block is over. */
void ruby_vm_outlive_exit_block(void);

void ruby_vm_start_session(bool is_forked);

#endif
