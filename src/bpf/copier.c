/* SPDX-License-Identifier: MIT OR GPL-2.0-only
 *
 * The BPF program. It runs at each overflow of the perf events that it is attached to, in the
 * thread that caused it, and only copies: the tool unwinds and names. */
#include "bpf/python/frames.h"
#include "bpf/ruby/frames.h"
#include "bpf/stack.h"

/* The kernel keeps its helpers for reading memory from any other spelling. */
char licence[] SEC("license") = "Dual MIT/GPL";

enum { CHAIN_BYTES = 127 * sizeof(uint64_t), MOST_IMAGES = 1024 };
#define CHAIN_OF_KERNEL ((uint64_t)-128) /* PERF_CONTEXT_KERNEL */
#define CHAIN_OF_USER ((uint64_t)-512)

const volatile struct copy_options options = { 0 };

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/* One for each processor, since a per-processor map cannot have values this large. A uprobe's
 * program may be preempted, so after those come one for each uprobe. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, uint32_t);
    __type(value, struct record);
} records SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, COPY_WORD_COUNT);
    __type(key, uint32_t);
    __type(value, uint64_t);
} shared SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, COPY_PROBES);
    __type(key, uint32_t);
    __type(value, struct copy_probe);
} probes SEC(".maps");

/* Images that no longer run make way for new ones. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MOST_IMAGES);
    __type(key, struct copy_image);
    __type(value, struct copy_plans);
} plans SEC(".maps");

static __always_inline void add_interpreters(struct record *record)
{
    const struct copy_plans *found = bpf_map_lookup_elem(&plans, &record->header.image);
    record->header.languages = found ? found->languages : 0;
    if (!found)
        return;
    if (found->languages & 1 << COPY_RUBY)
        ruby_copy_frames(record, (const void *)found->words[COPY_RUBY]);
    if (found->languages & 1 << COPY_PYTHON)
        python_copy_frames(record, (const void *)found->words[COPY_PYTHON]);
}

static __always_inline void add_chain(void *context, struct record *record, uint64_t mark,
                                      uint64_t flags)
{
    uint64_t *words = record_end(record);
    words[0] = mark;
    long size = bpf_get_stack(context, words + 1, CHAIN_BYTES, flags);
    if (size > 0)
        record_extend(record, sizeof mark + size);
}

/* Returns how much was in the ring before. */
static __always_inline uint64_t submit(struct record *record)
{
    uint64_t size = sizeof record->header + at_most(record->size, RECORD_ROOM_BYTES);
    uint64_t unread = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
    const uint64_t *is_prompt = bpf_map_lookup_elem(&shared, &(uint32_t){ COPY_WORD_IS_PROMPT });
    bool wakes = unread >= options.wakeup_bytes || (unread == 0 && is_prompt && *is_prompt);
    if (bpf_ringbuf_output(&ring, &record->header, size,
                           wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0)
        return unread;
    uint64_t *lost = bpf_map_lookup_elem(&shared, &(uint32_t){ COPY_WORD_LOSSES });
    if (lost)
        __sync_fetch_and_add(lost, 1);
    return unread;
}

/* For a record that has its event, period and ids. Returns whether the ring is half full. */
static __always_inline bool copy(void *context, struct record *record)
{
    struct copy_header *header = &record->header;
    header->time_ns = bpf_ktime_get_ns();
    header->processor = bpf_get_smp_processor_id();
    task_read_registers(bpf_get_current_task_btf(), (void *)record->work, header);
    record->size = 0;
    record->not_stack = (struct address_range){ 0 };

    record_begin_part(record, COPY_CHAIN, 0);
    if (options.wants_kernel_chain && header->is_in_kernel)
        add_chain(context, record, CHAIN_OF_KERNEL, 0);
    add_chain(context, record, CHAIN_OF_USER, BPF_F_USER_STACK);
    if (header->has_registers) {
        add_interpreters(record);
        stack_copy(record);
    }
    return submit(record) >= 4 * options.wakeup_bytes;
}

/* Returns 0, so that the event writes no sample and sends no signal. But a breakpoint does send
 * its signal, which holds a traced thread until the tool has caught up: when the ring is filling,
 * and in code that the tool has yet to name, since the call may be the process's last act. */
SEC("perf_event")
int copy_sample(struct overflow *overflow)
{
    struct record *record =
        bpf_map_lookup_elem(&records, &(uint32_t){ bpf_get_smp_processor_id() });
    if (!record)
        return 0;
    struct copy_header *header = &record->header;
    header->period = overflow->period;
    header->event = overflow_event(overflow);
    header->is_in_kernel = overflow->interrupted.pc >> 63;
    task_read_ids(bpf_get_current_task_btf(), options.pid_namespace, header);
    record->seeks_new_code = overflow_is_of_breakpoint(overflow);
    record->has_new_code = false;
    bool is_filling = copy(overflow, record);
    return record->seeks_new_code && (is_filling || record->has_new_code);
}

/* The same for a uprobe, whose number is its cookie. */
SEC("uprobe")
int copy_call(void *registers)
{
    uint32_t number = (uint32_t)bpf_get_attach_cookie(registers);
    const struct copy_probe *probe = bpf_map_lookup_elem(&probes, &number);
    uint64_t *calls = bpf_map_lookup_elem(&shared, &(uint32_t){ COPY_WORD_CALLS + number });
    struct record *record =
        bpf_map_lookup_elem(&records, &(uint32_t){ options.processors + number });
    struct copy_header ids;
    task_read_ids(bpf_get_current_task_btf(), options.pid_namespace, &ids);
    if (!probe || !calls || !record || ids.tid != probe->tid)
        return 0;
    uint64_t earlier = (*calls)++;
    if (earlier == 0 || earlier % probe->interval != 0)
        return 0;
    record->header.pid = ids.pid;
    record->header.tid = ids.tid;
    record->header.period = probe->interval;
    record->header.event = probe->event;
    return copy(registers, record);
}
