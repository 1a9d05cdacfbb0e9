#include "agent/runtime/sandbox.h"

#include <string.h>

#include "agent/runtime/lines.h"

static _Atomic(enum sandbox_verdict) verdict;

enum sandbox_verdict sandbox_verdict(void)
{
    return verdict;
}

void sandbox_set_verdict(enum sandbox_verdict found)
{
    verdict = found;
}

static bool read_filter_count(const char *line, void *count)
{
    static const char key[] = "Seccomp_filters:\t";
    if (strncmp(line, key, strlen(key)) != 0)
        return true;
    lines_parse_number(line + strlen(key), 10, count);
    return false;
}

static uint64_t count_filters(uint64_t if_unknown)
{
    char line[64];
    lines_read("/proc/thread-self/status", line, sizeof line, read_filter_count, &if_unknown);
    return if_unknown;
}

void sandbox_inherit(const struct recording *recording)
{
    uint32_t without_perf = recording->filters_without_perf;
    uint32_t without_agent = recording->filters_without_agent;
    uint64_t count = without_perf || without_agent ? count_filters(UINT64_MAX) : 0;
    if (without_agent && count >= without_agent)
        verdict = SANDBOX_FATAL;
    else if (without_perf && count >= without_perf)
        verdict = SANDBOX_NO_PERF;
}

void sandbox_warn_later_images(struct recording *recording, enum sandbox_verdict found)
{
    _Atomic uint32_t *fewest = found == SANDBOX_FATAL ? &recording->filters_without_agent
                                                      : &recording->filters_without_perf;
    uint32_t count = count_filters(0) + 1;
    for (uint32_t seen = *fewest;
         (!seen || count < seen) && !atomic_compare_exchange_weak(fewest, &seen, count);)
        continue;
}
