/* The fields of a PERF_RECORD_SAMPLE, up to the copy of the stack. */
#ifndef TOOL_FORMATS_PERF_SAMPLE_H
#define TOOL_FORMATS_PERF_SAMPLE_H

#include <linux/perf_event.h>

#include "tool/formats/stack_copy.h"

/* What the event does not sample is 0 or empty. */
struct perf_sample {
    uint64_t address;
    uint32_t pid;
    uint32_t tid;
    uint64_t time_ns;
    uint64_t period;
    struct cursor readings; /* of PERF_SAMPLE_READ: see perf_sample_next_reading() */
    struct cursor chain;    /* words, from the leaf, with PERF_CONTEXT_ marks among them */
    struct stack_copy copy; /* empty for a 32-bit program */
};

/* `body` follows the record's header. False when it is too short. */
bool perf_sample_parse(const struct perf_event_attr *attributes, struct cursor body,
                       struct perf_sample *sample);

/* Steps through the counts so far of the events in the sample's group. */
bool perf_sample_next_reading(const struct perf_event_attr *attributes, struct cursor *readings,
                              uint64_t *id, uint64_t *count);

#endif
