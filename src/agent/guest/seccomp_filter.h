/* Runs a seccomp filter as the kernel would, to learn what it does to a call without making it. */
#ifndef AGENT_GUEST_SECCOMP_FILTER_H
#define AGENT_GUEST_SECCOMP_FILTER_H

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "common/base/compiler.h"

/* Returns the filter's action. One that is unreadable or malformed allows everything, since the
 * kernel will not take it. */
uint32_t seccomp_filter_run(const struct sock_fprog *filter, const struct seccomp_data *call);

#endif
