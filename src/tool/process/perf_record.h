/* The fields of the kernel's perf records, from a ring buffer or from perf.data. */
#ifndef TOOL_PROCESS_PERF_RECORD_H
#define TOOL_PROCESS_PERF_RECORD_H

#include <linux/perf_event.h>

#include "bpf/copy.h"
#include "common/unwind/unwind.h"
#include "tool/process/address_space.h"

/* PERF_RECORD_CALLCHAIN_DEFERRED and PERF_CONTEXT_USER_DEFERRED, which older headers lack. */
enum { PERF_RECORD_DEFERRED_CHAIN = 22 };
#define PERF_CONTEXT_COOKIE ((uint64_t)-640)

static inline bool perf_is_in_kernel(struct perf_event_header header)
{
    return (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

static inline bool perf_is_mapping(struct perf_event_header header)
{
    return header.type == PERF_RECORD_MMAP || header.type == PERF_RECORD_MMAP2;
}

/* PERF_SAMPLE_REGS_USER and PERF_SAMPLE_STACK_USER. */
struct stack_copy {
    uint64_t register_mask;  /* sample_regs_user */
    struct cursor registers; /* a word for each bit of the mask */
    struct cursor stack;     /* from the stack pointer up */
    struct cursor parts;     /* all that the BPF copier took, for copy_parts.h; or empty */
};

/* What the event does not sample is 0 or empty. */
struct perf_sample {
    uint64_t address;
    uint32_t pid;
    uint32_t tid;
    uint64_t time_ns;
    uint64_t period;
    struct cursor readings; /* of PERF_SAMPLE_READ: see perf_sample_next_reading() */
    struct cursor chain;    /* words, from the leaf, with PERF_CONTEXT_ marks among them */
    bool is_deferred; /* the user's part of the chain is in a later record, with this cookie */
    uint64_t cookie;
    struct stack_copy copy;   /* empty for a 32-bit program */
    uintptr_t thread_pointer; /* only from the BPF copier */
};

/* `body` follows the record's header. False when it is too short. */
bool perf_sample_parse(const struct perf_event_attr *attributes, struct cursor body,
                       struct perf_sample *sample);

/* The same for a record of the BPF copier. */
bool perf_sample_parse_copy(struct cursor record, struct perf_sample *sample);

/* Steps through the counts so far of the events in the sample's group. */
bool perf_sample_next_reading(const struct perf_event_attr *attributes, struct cursor *readings,
                              uint64_t *id, uint64_t *count);

/* The addresses that follow one of a chain's PERF_CONTEXT_ marks. */
struct cursor perf_chain_part(struct cursor chain, uint64_t context);

/* The interrupted frame. Its pc is 0 when the copy lacks the registers. */
struct unwind_frame stack_copy_first_frame(struct stack_copy copy);

/* A PERF_RECORD_MMAP or MMAP2. It points into the record, and `mapping` has no file yet. */
struct perf_mapping {
    uint32_t pid;
    uint32_t tid;
    struct mapping mapping;
    const char *path;
    struct build_id build_id;
    uint64_t inode;
    bool is_code;
};

struct perf_mapping perf_mapping_parse(struct perf_event_header header, struct cursor body);
/* Whether the path is one that the kernel gives to memory with no file on disk. */
bool perf_mapping_is_anonymous(const char *path);

#endif
