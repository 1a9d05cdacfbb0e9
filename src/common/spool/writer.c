#include "common/spool/writer.h"

#include <string.h>

/* Chunks start small, because most threads of some programs end before their first sample. */
enum { FIRST_CHUNK_BYTES = 112, LARGEST_CHUNK_BYTES = 8192, COARSEST_LEVEL = 15 };

void writer_open(struct spool_writer *writer, struct spool_header *spool,
                 const struct recording_settings *settings)
{
    uint32_t number = atomic_fetch_add(&spool->thread_count, 1) + 1;
    *writer = (struct spool_writer){
        .spool = spool,
        .thread = LESSER(number, SPOOL_MAX_THREADS - 1),
        .timeline_bytes = settings->timeline_bytes,
    };
}

static size_t record_bytes(size_t size)
{
    return sizeof(struct record_head) + align_up(size, SPOOL_UNIT_BYTES);
}

static struct record_head *next_record(const struct spool_writer *writer)
{
    uint32_t committed = atomic_load_explicit(&writer->chunk->committed, memory_order_relaxed);
    return (struct record_head *)((char *)(writer->chunk + 1) + committed);
}

static bool make_room(struct spool_writer *writer, size_t needed)
{
    struct spool_chunk *chunk = writer->chunk;
    if (LIKELY(chunk && needed <= chunk->capacity - atomic_load_explicit(&chunk->committed,
                                                                         memory_order_relaxed)))
        return true;
    size_t usual =
        chunk ? LESSER((size_t)chunk->capacity * 2, LARGEST_CHUNK_BYTES) : FIRST_CHUNK_BYTES;
    size_t capacity = GREATER(usual, needed);
    spool_ref ref = spool_allocate(writer->spool, sizeof *chunk + capacity, SPOOL_UNIT_BYTES);
    if (!ref)
        return false;
    writer->chunk = spool_at(writer->spool, ref);
    writer->chunk->thread = writer->thread;
    writer->chunk->capacity = capacity;
    spool_publish(&writer->spool->last_chunk, ref, &writer->chunk->previous);
    return true;
}

void *writer_begin(struct spool_writer *writer, uint32_t type, size_t size)
{
    if (size > RECORD_MAX_BYTES || !make_room(writer, record_bytes(size))) {
        spool_count(writer->spool, COUNTER_LOST_RECORDS, 1);
        return NULL;
    }
    struct record_head *head = next_record(writer);
    *head = (struct record_head){ .type = type, .size = size };
    return head + 1;
}

void writer_commit(struct spool_writer *writer)
{
    uint32_t committed = atomic_load_explicit(&writer->chunk->committed, memory_order_relaxed);
    atomic_store_explicit(&writer->chunk->committed,
                          committed + record_bytes(next_record(writer)->size),
                          memory_order_release);
}

bool writer_add(struct spool_writer *writer, uint32_t type, const void *fixed, size_t fixed_size,
                const void *rest, size_t rest_size)
{
    char *record = writer_begin(writer, type, fixed_size + rest_size);
    if (!record)
        return false;
    memcpy(record, fixed, fixed_size);
    if (rest_size)
        memcpy(record + fixed_size, rest, rest_size);
    writer_commit(writer);
    return true;
}

void writer_describe_thread(struct spool_writer *writer, uint32_t tid, const char *name)
{
    struct thread_record record = { .tid = tid };
    text_copy(record.name, sizeof record.name, name);
    writer_add(writer, RECORD_THREAD, &record, sizeof record, NULL, 0);
}

void writer_note(struct spool_writer *writer, bool is_warning, const char *text)
{
    struct note_record record = { .is_warning = is_warning };
    writer_add(writer, RECORD_NOTE, &record, sizeof record, text, strlen(text));
}

/* Each level begins when half of the remaining budget is spent, and keeps a quarter as many
 * samples as the one before: it lasts twice as long, and the budget is never reached. */
static void update_timeline_level(struct spool_writer *writer, int64_t spent)
{
    uint64_t budget = LESSER(writer->timeline_bytes, writer->spool->capacity / 2);
    while (writer->timeline_level <= COARSEST_LEVEL &&
           (uint64_t)spent > budget - (budget >> (writer->timeline_level + 1)))
        writer->timeline_level++;
}

static bool add_to_timeline(struct spool_writer *writer, uint32_t type,
                            const struct sample_record *sample)
{
    size_t bytes = record_bytes(sizeof *sample);
    const struct spool_chunk *before = writer->chunk;
    if (!make_room(writer, bytes))
        return false;
    /* By the chunk, so that threads do not contend for the counter. */
    if (writer->chunk != before)
        update_timeline_level(writer,
                              atomic_fetch_add(&writer->spool->counters[COUNTER_TIMELINE_BYTES],
                                               writer->chunk->capacity));
    return writer_add(writer, type, sample, sizeof *sample, NULL, 0);
}

void writer_sample(struct spool_writer *writer, struct sample_record sample)
{
    if (LIKELY(sample.stack && writer->timeline_level == 0 &&
               add_to_timeline(writer, RECORD_SAMPLE, &sample)))
        return;

    struct tally_key key = { .meter = sample.meter,
                             .thread = writer->thread,
                             .stack = sample.stack,
                             .labels = sample.labels };
    struct spool_tally *tally =
        sample.stack ? tree_tally(writer->spool, key, TALLY_SAMPLED_VALUES) : NULL;
    _Atomic int64_t *values = tally ? tally->values : writer->spool->without_room[sample.meter];
    values[TALLY_VALUE] += sample.value;
    values[TALLY_SAMPLES] += sample.count;
    if (!tally) {
        spool_count(writer->spool, COUNTER_LOST_SAMPLES, sample.count);
        return;
    }

    writer->skipped_value += sample.value;
    if (writer->timeline_level <= COARSEST_LEVEL &&
        ++writer->skipped_samples >> 2 * writer->timeline_level) {
        sample.value = writer->skipped_value;
        writer->skipped_value = writer->skipped_samples = 0;
        add_to_timeline(writer, RECORD_TIMELINE_SAMPLE, &sample);
    }
}
