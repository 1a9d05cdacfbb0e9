/* Squares the samples with what the kernel counted, and says what they miss. */
#ifndef TOOL_RECORD_KERNEL_ACCOUNT_H
#define TOOL_RECORD_KERNEL_ACCOUNT_H

#include "tool/record/kernel/sampler.h"

/* `totals.events` is all that the samples should add up to. `system_ns` is the watched processes'
 * time in the kernel. */
void kernel_account(struct sampler *sampler, struct ring_totals totals, int64_t system_ns);

#endif
