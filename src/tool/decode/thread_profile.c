#include "tool/decode/thread_profile.h"

#include "common/spool/api.h"

bool thread_profile_includes(const struct image *image, spool_ref labels)
{
    uint32_t wanted = image->finalize->recording->settings.thread_profile;
    struct spool_node node;
    for (; wanted && labels; labels = node.parent) {
        struct cursor cursor = image_cursor_at(image, labels);
        if (!cursor_read(&cursor, &node, sizeof node) || node.parent >= labels)
            return false;
        uint64_t pair = frame_payload(node.frame);
        string_id key = image_name(image, (uint32_t)(pair >> LABEL_KEY_SHIFT));
        if (strcmp(profile_string(image->finalize->profile, key), THREAD_PROFILE_KEY) == 0)
            return pair % (UINT64_C(1) << LABEL_KEY_SHIFT) == wanted;
    }
    return !wanted;
}

/* The session may measure more than this profile asked for. */
static bool is_asked_for(const struct recording_settings *settings, enum meter meter)
{
    return !mode_of_meter(meter) || (settings->meters & METER_BIT(meter)) ||
           (meter == METER_CPU && (settings->meters & METER_BIT(METER_WALL)));
}

static bool read_measurement(struct image *image, struct measurement *measurement)
{
    const struct recording_settings *settings = &image->finalize->recording->settings;
    return settings->thread_profile && !(is_asked_for(settings, measurement->meter) &&
                                         thread_profile_includes(image, measurement->labels));
}

static const struct reader thread_profile_reader = { .id = READER_THREAD_PROFILE,
                                                     .read_measurement = read_measurement };
REGISTRY_ADD(chiri_readers, thread_profile_reader);
