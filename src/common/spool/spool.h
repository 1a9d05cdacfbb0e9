/* A spool's file and its space. Async-signal-safe. A writer waits for another only while that one
 * maps a new segment.
 *
 * The file is mapped in segments, each as large as all before it, so the address space that a spool
 * takes grows with what it holds. Growing needs no descriptor, and nothing ever moves. */
#ifndef COMMON_SPOOL_SPOOL_H
#define COMMON_SPOOL_SPOOL_H

#include "common/spool/format.h"

struct spool_origin {
    uint32_t pid;
    uint32_t forked_from;
    uint32_t root_pid; /* 0: its own */
    bool is_from_start;
    bool is_outside; /* chiri writes it, and not the process */
    const char *program;
};

/* Makes the next spool of a recording, by way of the recorder if need be. It lives on in its
 * mapping: no descriptor stays open. A failure gives NULL, and is counted in the recording. */
struct spool_header *spool_create(struct recording *recording, const char *folder,
                                  const struct spool_origin *origin);
/* The same for a spool that is to replace `old`. A failure is not counted: the old one goes on. */
struct spool_header *spool_create_next(struct recording *recording, const char *folder,
                                       const struct spool_header *old);
void spool_close(struct spool_header *spool);
/* For the child of a fork that cannot help writing on: puts private zeroes in the spool's place. */
void spool_detach(struct spool_header *spool);

/* These return a descriptor, or -errno. The first takes one over, and makes its file as long as
 * `most_bytes` and the caller's limit on file size allow. */
int spool_size_file(int descriptor, uint64_t most_bytes);
int spool_create_file(const char *folder, uint32_t number, uint64_t most_bytes);
/* To read. */
int spool_open_file(const char *folder, uint32_t number);

/* Makes a copy of the spool as it stands. In the agent, call from within private_files_run(). */
bool spool_write_file(struct spool_header *spool, const char *folder);

/* Zeroed space that is safe to write even when the disk is full; or 0. `alignment` is a power of
 * two, at least SPOOL_UNIT_BYTES. */
spool_ref spool_allocate(struct spool_header *spool, size_t size, size_t alignment);

enum { SPOOL_FIRST_SEGMENT_REFS = 128 * 1024 / SPOOL_UNIT_BYTES };

/* Private memory right before the header, so that a fork's child knows what it has inherited. */
struct spool_segments {
    /* By the highest set bit of a ref: where offset 0 would be if the file were mapped whole. */
    char *origins[32];
    _Atomic uint64_t mapped_bytes;
    /* A mapping of the page after those, from which the next segment grows. NULL while it does. */
    _Atomic(char *) next_page;
};

static inline struct spool_segments *spool_segments(struct spool_header *spool)
{
    return (struct spool_segments *)spool - 1;
}

static inline unsigned spool_segment_of(spool_ref ref)
{
    return 31 ^ __builtin_clz(ref | (SPOOL_FIRST_SEGMENT_REFS - 1));
}

static inline void *spool_at(struct spool_header *spool, spool_ref ref)
{
    return spool_segments(spool)->origins[spool_segment_of(ref)] + (size_t)ref * SPOOL_UNIT_BYTES;
}

static inline void spool_count(struct spool_header *spool, enum spool_counter counter,
                               int64_t amount)
{
    atomic_fetch_add_explicit(&spool->counters[counter], amount, memory_order_relaxed);
}

static inline void spool_set(struct spool_header *spool, enum spool_counter counter, int64_t value)
{
    atomic_store_explicit(&spool->counters[counter], value, memory_order_relaxed);
}

/* Makes `ref` the head of a list, with `previous`, a field of it, leading to the rest. */
void spool_publish(_Atomic spool_ref *head, spool_ref ref, spool_ref *previous);

#endif
