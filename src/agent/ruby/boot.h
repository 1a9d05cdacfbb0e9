/* Watches for a Ruby VM to start. */
#ifndef AGENT_RUBY_BOOT_H
#define AGENT_RUBY_BOOT_H

/* Once, when the agent is loaded. */
void ruby_boot_prepare(void);

#endif
