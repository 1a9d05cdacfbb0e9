/* Reads what a program said through the C API: its markers, and the extent of its regions. */
#include "common/spool/api.h"

#include "tool/decode/thread_profile.h"
#include "tool/model/builder.h"
#include "tool/model/facts.h"
#include "tool/util/units.h"

static void read_marker(struct image *image, uint32_t thread, struct cursor record)
{
    struct profile *profile = image->finalize->profile;
    int64_t time_ns = image_profile_time(image, (int64_t)cursor_u64(&record));
    if (!thread_profile_includes(image, (spool_ref)cursor_u64(&record)))
        return;
    if (record.failed || time_ns < 0) {
        image->finalize->damaged_items++;
        return;
    }
    struct marker marker = { .time_ns = time_ns,
                             .thread = image_thread(image, thread),
                             .name = builder_bytes(profile, record.next, cursor_left(&record)) };
    VECTOR_PUSH(&profile->markers, marker);
}

static void read_region(struct image *image, struct cursor record)
{
    struct region_record region;
    if (!cursor_read(&record, &region, sizeof region) ||
        region.recording_start_ns != image->finalize->recording->start_ns)
        return;
    if (!image->states[READER_API])
        image->states[READER_API] = memory_allocate(1, sizeof region);
    struct region_record *longest = image->states[READER_API];
    if (region.wall_ns > longest->wall_ns)
        *longest = region;
}

static void read_record(struct image *image, uint32_t thread, uint32_t type, struct cursor record)
{
    if (type == RECORD_MARKER)
        read_marker(image, thread, record);
    else if (type == RECORD_REGION && !image->finalize->is_continued && !image->header.replaced_by)
        read_region(image, record);
}

/* The profile's times are then those of the regions, not of the whole run. */
static void end_image(struct image *image)
{
    struct profile *profile = image->finalize->profile;
    struct region_record *region = image->states[READER_API];
    if (!region)
        return;
    image->finalize->has_regions = true;
    facts_add_number(profile, FACT_WALL, UNIT_NANOSECONDS, region->wall_ns);
    facts_add_number(profile, FACT_USER, UNIT_NANOSECONDS, region->user_ns);
    facts_add_number(profile, FACT_SYSTEM, UNIT_NANOSECONDS, region->system_ns);
    if (region->peak_resident_bytes > facts_number(profile, FACT_PEAK_RESIDENT, 0))
        facts_set_number(profile, FACT_PEAK_RESIDENT, UNIT_BYTES, region->peak_resident_bytes);
    free(region);
}

static const struct reader api_reader = {
    .id = READER_API,
    .read_record = read_record,
    .end_image = end_image,
};
REGISTRY_ADD(chiri_readers, api_reader);
