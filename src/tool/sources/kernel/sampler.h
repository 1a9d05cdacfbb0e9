/* Turns the kernel's records into spools as they arrive. */
#ifndef TOOL_SOURCES_KERNEL_SAMPLER_H
#define TOOL_SOURCES_KERNEL_SAMPLER_H

#include "tool/sources/kernel/rings.h"
#include "tool/sources/kernel/spools.h"

struct sampler {
    struct rings rings;
    struct mapped_files files;
    struct tasks tasks;
    struct spools spools;
    enum meter meter;
    struct stack_memo *memo;
    uint32_t memo_spool;
    VECTOR(frame_word) words; /* of one sample, root first */
    int64_t samples;
    int64_t sampled_events;
    int64_t lost_records;
    bool was_throttled;
    bool has_seen_ruby;
};

/* Whatever the result, the caller later calls sampler_close(). */
bool sampler_open(struct sampler *sampler, struct sampling sampling, struct recording *recording,
                  const char *folder, struct error *error);
void sampler_close(struct sampler *sampler);

/* Handles what has arrived. */
void sampler_drain(struct sampler *sampler);

/* The writer of the first process's main thread, or NULL. */
struct spool_writer *sampler_first_writer(struct sampler *sampler);

/* Charges what no sample stands for to a stack of one frame: `name`, or [kernel] for NULL. */
void sampler_charge(struct sampler *sampler, const char *name, int64_t amount);

/* Adds to the profile's notes. */
void sampler_note(struct sampler *sampler, bool is_warning, const char *format, ...) PRINTF_LIKE(3);

#endif
