/* A Ruby extension that works for a while in the middle of the VM's destruction. Exit hooks run
 * newest first, so the agent has not yet had its own. */
#include "gauntlet.h"

void ruby_vm_at_exit(void (*hook)(void *vm));
void Init_slow_vm_exit(void);

static void *volatile kept;

PROFILED static void work_in_the_ruins(void *vm)
{
    (void)vm;
    kept = malloc(1);
    burn_ms(30);
}

void Init_slow_vm_exit(void)
{
    ruby_vm_at_exit(work_in_the_ruins);
}
