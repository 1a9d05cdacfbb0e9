#include "agent/runtime/sandbox.h"

#include <string.h>

#include "agent/runtime/lines.h"
#include "common/base/private_files.h"

static _Atomic uint32_t forbidden;

bool sandbox_allows(enum sandbox_part part)
{
    return !(forbidden & (1U << part | 1U << SANDBOX_AGENT));
}

void sandbox_forbid(uint32_t parts)
{
    forbidden |= parts;
    if (!sandbox_allows(SANDBOX_THREADS))
        private_files_forbid_helpers();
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
    uint64_t count = 0;
    for (enum sandbox_part part = 0; part < SANDBOX_PART_COUNT; part++) {
        uint32_t fewest = recording->filters_without[part];
        if (fewest && !count)
            count = count_filters(UINT64_MAX);
        if (fewest && count >= fewest)
            sandbox_forbid(1U << part);
    }
}

void sandbox_warn_later_images(struct recording *recording, uint32_t parts)
{
    uint32_t count = count_filters(0) + 1;
    for (enum sandbox_part part = 0; part < SANDBOX_PART_COUNT; part++) {
        _Atomic uint32_t *fewest = &recording->filters_without[part];
        for (uint32_t seen = *fewest; (parts & 1U << part) && (!seen || count < seen) &&
                                      !atomic_compare_exchange_weak(fewest, &seen, count);)
            continue;
    }
}
