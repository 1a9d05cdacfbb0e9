#include "tool/decode/mode.h"

#include <string.h>

#include "tool/util/buffer.h"
#include "tool/util/units.h"

static const struct mode cpu_mode = {
    .name = "cpu",
    .meter = METER_CPU,
    .metrics = { { "cpu", UNIT_NANOSECONDS }, { "samples", UNIT_COUNT } },
};
REGISTRY_ADD(chiri_modes, cpu_mode);

const struct mode *mode_of_meter(uint32_t meter)
{
    REGISTRY_EACH(chiri_modes, row) {
        if ((*row)->meter == meter)
            return *row;
    }
    return NULL;
}

bool mode_has_levels(const struct mode *mode)
{
    for (size_t i = 0; i < MODE_MAX_METRICS; i++) {
        if (mode->metrics[i].is_level)
            return true;
    }
    return false;
}

static const struct mode *find(const char *name, size_t length, struct error *error)
{
    struct buffer known = { 0 };
    const struct mode *found = NULL;
    for (uint32_t meter = 0; meter < METER_COUNT; meter++) {
        const struct mode *mode = mode_of_meter(meter);
        if (!mode || !mode->name)
            continue;
        if (strlen(mode->name) == length && strncmp(mode->name, name, length) == 0)
            found = mode;
        buffer_format(&known, "%s%s", known.size ? ", " : "", mode->name);
    }
    if (!found)
        error_set_usage(error, "there is no mode \"%.*s\"; -m takes %s", (int)length, name,
                        buffer_string(&known));
    buffer_free(&known);
    return found;
}

static bool check_combination(const struct mode *mode, uint32_t others, struct error *error)
{
    REGISTRY_EACH(chiri_modes, row) {
        const struct mode *other = *row;
        if (other != mode && (others & METER_BIT(other->meter)) &&
            !(mode->combines_with & METER_BIT(other->meter)) &&
            !(other->combines_with & METER_BIT(mode->meter)))
            return error_set_usage(
                error, "the modes %s and %s cannot be recorded together; record each on its own",
                other->name, mode->name);
    }
    return true;
}

bool mode_parse(const char *list, struct recording_settings *settings, struct error *error)
{
    settings->meters = 0;
    for (const char *name = list;; name++) {
        size_t length = strcspn(name, ",");
        const struct mode *mode = find(name, length, error);
        if (!mode || !check_combination(mode, settings->meters, error))
            return false;
        if (!settings->meters)
            settings->first_meter = mode->meter;
        settings->meters |= METER_BIT(mode->meter);
        name += length;
        if (!*name)
            return true;
    }
}
