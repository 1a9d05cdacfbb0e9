/* perf.data: the samples of perf_file.h, placed by perf_stacks.h, counted by perf_counters.h. */
#include "tool/formats/perf_counters.h"
#include "tool/formats/perf_file.h"
#include "tool/formats/perf_stacks.h"
#include "tool/model/builder.h"
#include "tool/model/facts.h"
#include "tool/util/units.h"

struct data_reader {
    struct profile *profile;
    struct perf_file file;
    struct perf_stacks stacks;
    struct perf_counters counters;
    struct word_map readings; /* an event's id, to its count at the last sample */
    uint64_t lost_in_buffers;
    uint64_t lost_samples;
    size_t unreadable;
    size_t with_copies;
};

bool perf_data_detect(const struct format_input *input)
{
    return input->size >= 8 &&
           (memcmp(input->bytes, "PERFILE2", 8) == 0 || memcmp(input->bytes, "2ELIFREP", 8) == 0);
}

/* In a group that only its leader samples, each member counted the difference since last time. */
static bool count_readings(struct data_reader *reader, const struct perf_source *leader,
                           struct perf_sample *sample, struct sample place, struct error *error)
{
    uint64_t id;
    uint64_t count;
    while (perf_sample_next_reading(&leader->attributes, &sample->readings, &id, &count)) {
        const uint64_t *index = word_map_find(&reader->file.source_of_id, id);
        uint64_t *last = word_map_at(&reader->readings, id);
        struct perf_hit hit = { .period = count - *last, .time_ns = (int64_t)sample->time_ns };
        *last = count;
        if (!index || (int64_t)hit.period <= 0)
            continue;
        hit.event = reader->file.sources.items[*index].name;
        if (!perf_counters_add(&reader->counters, place, hit, error))
            return false;
    }
    return true;
}

static bool read_sample(struct data_reader *reader, struct perf_event_header header,
                        struct cursor body, struct error *error)
{
    const struct perf_source *source = perf_file_source(&reader->file, header.type, body);
    struct perf_sample sample;
    if (!source || !perf_sample_parse(&source->attributes, body, &sample)) {
        reader->unreadable++;
        return true;
    }
    reader->with_copies += cursor_left(&sample.copy.stack) > 0;
    struct sample place;
    if (!perf_stacks_place(&reader->stacks, header, &sample, &place, error))
        return false;
    if (cursor_left(&sample.readings) && (source->attributes.read_format & PERF_FORMAT_ID))
        return count_readings(reader, source, &sample, place, error);
    struct perf_hit hit = { source->name, sample.period, (int64_t)sample.time_ns };
    return perf_counters_add(&reader->counters, place, hit, error);
}

static bool read_record(struct data_reader *reader, struct perf_record record, struct error *error)
{
    struct perf_event_header header;
    struct cursor body = perf_file_body(&reader->file, record, &header);
    if (header.type == PERF_RECORD_SAMPLE)
        return read_sample(reader, header, body, error);
    if (header.type == PERF_RECORD_LOST && cursor_bytes(&body, sizeof(uint64_t)))
        reader->lost_in_buffers += cursor_u64(&body);
    else if (header.type == PERF_RECORD_LOST_SAMPLES)
        reader->lost_samples += cursor_u64(&body);
    return perf_stacks_follow(&reader->stacks, header, body, error);
}

static void prepare(struct data_reader *reader, const struct format_input *input)
{
    struct perf_file *file = &reader->file;
    VECTOR_EACH(&file->sources, source)
        source->name = perf_source_name(reader->profile, source);
    reader->profile->architecture = file->architecture;
    perf_stacks_open(&reader->stacks, file, input);
}

static void add_notes(const struct data_reader *reader)
{
    struct profile *profile = reader->profile;
    /* Newer versions of perf report the same loss both ways. */
    uint64_t most_lost = GREATER(reader->lost_in_buffers, reader->lost_samples);
    int64_t lost = (int64_t)LESSER(most_lost, INT64_MAX);
    facts_set_number(profile, FACT_LOST_SAMPLES, UNIT_COUNT, lost);
    if (lost)
        builder_note(profile, NOTE_WARNING,
                     "perf lost %s records; record again with a lower -F or a larger -m",
                     units_count(lost).text);
    if (reader->unreadable)
        builder_note(profile, NOTE_WARNING, "skipped %s sample%s that could not be read",
                     units_count((int64_t)reader->unreadable).text,
                     reader->unreadable > 1 ? "s" : "");
    if (reader->with_copies && reader->file.is_foreign)
        builder_note(profile, NOTE_WARNING,
                     "its stacks can be unwound only on the kind of processor that ran them; read "
                     "it there, or convert it with perf script");
    if (reader->stacks.has_read_kernel && !reader->stacks.kernel_symbols.symbols.count)
        builder_note(profile, NOTE_HINT,
                     "the kernel's functions have no names: it is not the running kernel, or "
                     "/proc/kallsyms hides its addresses");
    VECTOR_EACH(&reader->file.sources, source) {
        if (source->attributes.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
            builder_note(profile, NOTE_WARNING,
                         "stacks from --call-graph lbr are left out; convert it with perf script");
    }
}

bool perf_data_read(const struct format_input *input, struct profile *profile, struct error *error)
{
    struct data_reader reader = { .profile = profile, .counters = { profile } };
    bool is_sound = perf_file_open(&reader.file, input, profile, error);
    if (is_sound)
        prepare(&reader, input);
    for (size_t i = 0; is_sound && i < reader.file.records.count; i++)
        is_sound = read_record(&reader, reader.file.records.items[i], error) ||
                   error_prefix(error, "record %s", units_count((int64_t)i + 1).text);
    add_notes(&reader);
    perf_counters_finish(&reader.counters);
    perf_stacks_finish(&reader.stacks);
    perf_file_close(&reader.file);
    word_map_free(&reader.readings);
    return is_sound;
}
