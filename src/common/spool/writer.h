/* Writes one thread's records into a spool. Async-signal-safe, but not reentrant. What finds no
 * room is counted in the spool as lost. */
#ifndef COMMON_SPOOL_WRITER_H
#define COMMON_SPOOL_WRITER_H

#include "common/spool/tree.h"

struct spool_writer {
    struct spool_header *spool;
    struct spool_chunk *chunk;
    uint32_t thread; /* its number in the spool, from 1 */
    uint32_t timeline_level;
    uint64_t timeline_bytes;
    /* What the coarse timeline has not been told yet. */
    uint32_t skipped_samples;
    int64_t skipped_value;
};

/* Starts a new thread of the spool. */
void writer_open(struct spool_writer *writer, struct spool_header *spool,
                 const struct recording_settings *settings);

/* Room for a record of `size` bytes, or NULL. It is not there until writer_commit(). */
void *writer_begin(struct spool_writer *writer, uint32_t type, size_t size);
void writer_commit(struct spool_writer *writer);

/* A whole record: `fixed`, followed by `rest`. */
bool writer_add(struct spool_writer *writer, uint32_t type, const void *fixed, size_t fixed_size,
                const void *rest, size_t rest_size);

void writer_describe_thread(struct spool_writer *writer, uint32_t tid, const char *name);
void writer_note(struct spool_writer *writer, bool is_warning, const char *text);

/* A stack of 0 counts as a loss, and only its value is kept. */
void writer_sample(struct spool_writer *writer, struct sample_record sample);

#endif
