/* Squares the samples with what the kernel counted, and says what they miss. */
#ifndef TOOL_SOURCES_KERNEL_ACCOUNT_H
#define TOOL_SOURCES_KERNEL_ACCOUNT_H

#include "tool/sources/kernel/sampler.h"

/* The events' clock runs on while a hypervisor has the processor, and the process's own does not.
 * Gives `counted`, the events' total, less what `used_ns` on that clock shows to have been stolen.
 * That clock leaves children out, so with any, or with no reading, the total stays as it is. */
int64_t kernel_without_stolen_time(const struct sampler *sampler, int64_t counted, int64_t used_ns);

/* `totals.events` is all that the samples should add up to. `system_ns` is the watched processes'
 * time in the kernel. */
void kernel_account(struct sampler *sampler, struct ring_totals totals, int64_t system_ns);

/* Whether a window is about to be cut. If so, the second accounts for all up to now, so that each
 * window has its own share. The times are those of the functions above. */
bool kernel_is_window_ending(const struct sampler *sampler);
void kernel_account_for_window(struct sampler *sampler, int64_t used_ns, int64_t system_ns);

#endif
