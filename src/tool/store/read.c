#include "tool/model/builder.h"
#include "tool/model/schema.h"
#include "tool/store/blocks.h"
#include "tool/store/runs.h"
#include "tool/store/store.h"
#include "tool/util/units.h"

struct reading {
    struct profile *profile;
    bool skips_events;
    bool has_ended;
    bool has_all_samples;
};

bool store_detect(const void *bytes, size_t size)
{
    /* A file that is cut inside its magic number is ours too. */
    size_t compared = LESSER(size, STORE_MAGIC_BYTES);
    return compared >= 2 && memcmp(bytes, STORE_MAGIC, compared) == 0;
}

static bool read_runs(struct reading *reading, const struct buffer *contents)
{
    struct cursor block = cursor_over(contents->bytes, contents->size);
    while (cursor_left(&block) > 0 && !reading->has_ended) {
        uint64_t tag = cursor_uleb(&block);
        uint64_t count = cursor_uleb(&block);
        struct cursor body = cursor_slice(&block, cursor_uleb(&block));
        bool is_skipped = tag == SCHEMA_EVENTS && reading->skips_events;
        if (body.failed || (!is_skipped && !runs_read(&body, reading->profile, tag, count)))
            return false;
        reading->has_all_samples |= tag == RUN_SAMPLES_END;
        reading->has_ended = tag == RUN_END;
    }
    return true;
}

/* Leaves `*offset` at the block that could not be read. */
static enum block_result read_blocks(struct reading *reading, struct cursor *file, size_t *offset)
{
    ZSTD_DCtx *decompressor = ZSTD_createDCtx();
    if (!decompressor)
        memory_exhausted();
    struct buffer contents = { 0 };
    enum block_result result = BLOCK_READ;
    while (result == BLOCK_READ && !reading->has_ended) {
        *offset = cursor_offset(file);
        result = blocks_next(file, decompressor, &contents);
        if (result == BLOCK_READ && !read_runs(reading, &contents))
            result = BLOCK_CORRUPT;
    }
    buffer_free(&contents);
    ZSTD_freeDCtx(decompressor);
    return result;
}

static int64_t count_samples(const struct profile *profile)
{
    int metric = profile_find_metric(profile, "samples");
    uint64_t count = 0;
    for (size_t i = 0; metric >= 0 && i < profile->samples.count; i++)
        count += (uint64_t)profile_sample_values(profile, i)[metric];
    return (int64_t)(count ? count : profile->samples.count);
}

static bool report_damage(const struct reading *reading, const char *damage, size_t offset,
                          struct error *error)
{
    struct profile *profile = reading->profile;
    struct number_text place = units_count((int64_t)offset);
    if (profile->samples.count == 0)
        return error_set(error,
                         "the file %s at byte %s, before its first sample; copy or record it again",
                         damage, place.text);
    if (reading->has_all_samples)
        builder_note(profile, NOTE_WARNING,
                     "the file %s at byte %s: every sample was read, but machine code, sources or "
                     "the timeline may be missing; copy or record it again for those",
                     damage, place.text);
    else
        builder_note(profile, NOTE_WARNING,
                     "the file %s at byte %s: showing the %s samples before that, which are not a "
                     "fair share of the whole; copy or record it again",
                     damage, place.text, units_count(count_samples(profile)).text);
    return true;
}

static bool check_header(struct cursor blocks, unsigned major, unsigned minor, struct error *error)
{
    if (major < STORE_MAJOR_VERSION)
        return error_set(error,
                         "the file is corrupt at byte %d, in its version; copy or record it again",
                         STORE_MAGIC_BYTES);
    if (major > STORE_MAJOR_VERSION)
        return error_set(error,
                         "the file has format version %u.%u, which is newer than the %d.%d that "
                         "this chiri reads; upgrade chiri",
                         major, minor, STORE_MAJOR_VERSION, STORE_MINOR_VERSION);
    if (!blocks_are_within_limits(blocks))
        return error_set(error,
                         "the file unpacks to more than the limit of %s, or %s in one block; "
                         "record for a shorter time or at a lower rate",
                         units_bytes(STORE_MOST_BYTES).text,
                         units_bytes(STORE_MOST_BLOCK_BYTES).text);
    return true;
}

static bool read_file(const void *bytes, size_t size, struct reading reading, struct error *error)
{
    struct profile *profile = reading.profile;
    if (!store_detect(bytes, size))
        return error_set(error, "this is not a .chiri file");
    struct cursor file = cursor_over(bytes, size);
    cursor_bytes(&file, STORE_MAGIC_BYTES);
    unsigned major = cursor_u16(&file);
    unsigned minor = cursor_u16(&file);
    if (!file.failed && !check_header(file, major, minor, error))
        return false;

    size_t offset = 0;
    enum block_result result = read_blocks(&reading, &file, &offset);
    if (result == BLOCK_CUT)
        return report_damage(&reading, "ends early,", size, error);
    if (result == BLOCK_CORRUPT && minor <= STORE_MINOR_VERSION)
        return report_damage(&reading, "is corrupt", offset, error);
    if (minor > STORE_MINOR_VERSION)
        builder_note(profile, NOTE_WARNING,
                     "the file has format version %u.%u, which is newer than this chiri's %d.%d: "
                     "its additions are left out; upgrade chiri to see them",
                     major, minor, STORE_MAJOR_VERSION, STORE_MINOR_VERSION);
    if (result == BLOCK_CORRUPT)
        return report_damage(&reading, "is corrupt, or needs a newer chiri,", offset, error);
    if (cursor_left(&file) > 0)
        builder_note(profile, NOTE_WARNING,
                     "the file goes on after the profile's end at byte %s, and the rest is left "
                     "out; to join profiles, use chiri merge",
                     units_count((int64_t)cursor_offset(&file)).text);
    return true;
}

bool store_read(const void *bytes, size_t size, struct profile *profile, struct error *error)
{
    return read_file(bytes, size, (struct reading){ profile }, error);
}

bool store_read_without_events(const void *bytes, size_t size, struct profile *profile,
                               struct error *error)
{
    return read_file(bytes, size, (struct reading){ profile, .skips_events = true }, error);
}
