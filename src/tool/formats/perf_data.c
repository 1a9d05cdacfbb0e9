/* perf.data: the samples of perf_file.h, placed by perf_stacks.h, counted by perf_counters.h. */
#include "tool/formats/perf_deferred.h"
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
    struct perf_deferred deferred;
    struct word_map readings; /* a hash of what counted, to its count at the last sample */
    struct word_map forks;    /* how many threads have had an id */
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

/* A sample that is being counted. */
struct placed_sample {
    struct perf_sample fields;
    struct sample place;
    bool is_in_kernel;
};

static bool count(struct data_reader *reader, const struct placed_sample *sample,
                  const struct perf_source *source, uint64_t period, struct error *error)
{
    struct perf_hit hit = { source->name, period, (int64_t)sample->fields.time_ns };
    if (!sample->fields.is_deferred)
        return perf_counters_add(&reader->counters, sample->place, hit, error);
    perf_deferred_add_hit(
        &reader->deferred,
        (struct deferred_hit){ sample->place, hit, sample->fields.cookie, sample->is_in_kernel });
    return true;
}

/* In a group that only its leader samples, each member counted the difference since last time. An
 * inherited event has one id in all threads, and a count in each. */
static bool count_readings(struct data_reader *reader, const struct perf_event_attr *leader,
                           struct placed_sample *sample, struct error *error)
{
    uint32_t tid = sample->fields.tid;
    uint64_t thread = leader->inherit ? word_pair(*word_map_at(&reader->forks, tid), tid) : 0;
    uint64_t id;
    uint64_t total;
    while (perf_sample_next_reading(leader, &sample->fields.readings, &id, &total)) {
        const uint64_t *index = word_map_find(&reader->file.source_of_id, id);
        const uint64_t counter[] = { id, thread };
        uint64_t *last = word_map_at(&reader->readings, hash_bytes(counter, sizeof counter));
        uint64_t period = total - *last;
        *last = total;
        if (index && (int64_t)period > 0 &&
            !count(reader, sample, &reader->file.sources.items[*index], period, error))
            return false;
    }
    return true;
}

static bool read_sample(struct data_reader *reader, struct perf_event_header header,
                        struct cursor body, struct error *error)
{
    const struct perf_source *source = perf_file_source(&reader->file, header.type, body);
    struct placed_sample sample = { .is_in_kernel = perf_is_in_kernel(header) };
    if (!source || !perf_sample_parse(&source->attributes, body, &sample.fields)) {
        reader->unreadable++;
        return true;
    }
    reader->with_copies += cursor_left(&sample.fields.copy.stack) > 0;
    if (!perf_stacks_place(&reader->stacks, header, &sample.fields, &sample.place, error))
        return false;
    if (cursor_left(&sample.fields.readings) && (source->attributes.read_format & PERF_FORMAT_ID))
        return count_readings(reader, &source->attributes, &sample, error);
    return count(reader, &sample, source, sample.fields.period, error);
}

/* The cookie, the chain, and then the fields that every record ends with, the thread first. */
static bool read_deferred_chain(struct data_reader *reader, struct cursor body, struct error *error)
{
    uint64_t cookie = cursor_u64(&body);
    uint64_t depth = cursor_u64(&body);
    struct perf_sample sample = { .chain = cursor_slice(&body,
                                                        LESSER(depth, UINT32_MAX) * sizeof depth) };
    sample.pid = cursor_u32(&body);
    sample.tid = cursor_u32(&body);
    struct sample place;
    if (body.failed)
        return true;
    if (!perf_stacks_place(&reader->stacks, (struct perf_event_header){ 0 }, &sample, &place,
                           error))
        return false;
    perf_deferred_add_stack(&reader->deferred, cookie, place.stack);
    return true;
}

static bool read_record(struct data_reader *reader, struct perf_record record, struct error *error)
{
    struct perf_event_header header;
    struct cursor body = perf_file_body(&reader->file, record, &header);
    if (header.type == PERF_RECORD_SAMPLE)
        return read_sample(reader, header, body, error);
    if (header.type == PERF_RECORD_DEFERRED_CHAIN)
        return read_deferred_chain(reader, body, error);
    struct cursor fields = body;
    if (header.type == PERF_RECORD_LOST_SAMPLES)
        reader->lost_samples += cursor_u64(&fields);
    else if (header.type == PERF_RECORD_LOST && cursor_bytes(&fields, sizeof(uint64_t)))
        reader->lost_in_buffers += cursor_u64(&fields);
    else if (header.type == PERF_RECORD_FORK && cursor_bytes(&fields, 2 * sizeof(uint32_t)))
        ++*word_map_at(&reader->forks, cursor_u32(&fields));
    return perf_stacks_follow(&reader->stacks, header, body, error);
}

static void prepare(struct data_reader *reader, const struct format_input *input)
{
    struct perf_file *file = &reader->file;
    VECTOR_EACH(&file->sources, source) {
        source->name = perf_source_name(reader->profile, source);
        perf_counters_list(&reader->counters, source->name);
    }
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
    is_sound = is_sound && perf_deferred_count(&reader.deferred, &reader.counters, error);
    add_notes(&reader);
    perf_deferred_free(&reader.deferred);
    perf_counters_finish(&reader.counters);
    perf_stacks_finish(&reader.stacks);
    perf_file_close(&reader.file);
    word_map_free(&reader.readings);
    word_map_free(&reader.forks);
    return is_sound;
}
