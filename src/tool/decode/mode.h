/* What -m can name. A mode is one row, beside the code that reads its measurements. */
#ifndef TOOL_DECODE_MODE_H
#define TOOL_DECODE_MODE_H

#include "common/base/registry.h"
#include "common/spool/recording.h"
#include "tool/model/profile.h"

enum { MODE_MAX_METRICS = 8 };

struct mode_metric {
    const char *name;
    const char *unit;
    uint32_t flags;
    uint32_t exact_flags; /* in their place with --exact */
    bool is_level;
};

struct mode {
    const char *name; /* NULL: -m cannot name it */
    enum meter meter;
    /* METER_BIT of those that it can be recorded with. One of a pair needs to say so. */
    uint32_t combines_with;
    /* The first is the default. A tally's values are these, in this order, and so are a sample's
     * value and count. Modes that name the same metric add to it. */
    struct mode_metric metrics[MODE_MAX_METRICS];
};

REGISTRY_DECLARE(chiri_modes, struct mode);

/* NULL for a meter without a row. */
const struct mode *mode_of_meter(uint32_t meter);

/* Such as live bytes: its tallies then count in each profile, changed or not. */
bool mode_has_levels(const struct mode *mode);

/* Sets the meters from a list such as "cpu,heap". */
bool mode_parse(const char *list, struct recording_settings *settings, struct error *error);

#endif
