#include "common/wall/switches.h"

#include <sys/auxv.h>

#include "common/base/clock.h"
#include "common/base/system_call.h"

enum {
    /* Each locks two pages, of an allowance that the agent's clocks need too. */
    MOST_LOGS = 128,
    /* The most that a thread runs inside a wait's function, before or after it is blocked. */
    MOMENT_NS = 50 * NS_PER_US,
};

struct switch_record {
    struct perf_event_header header;
    int64_t time_ns;
};

static _Atomic int open_count;

static size_t mapping_bytes(void)
{
    return 2 * getauxval(AT_PAGESZ);
}

struct perf_event_attr switches_event(uint32_t wakeup_bytes)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .watermark = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .context_switch = 1,
        .wakeup_watermark = wakeup_bytes,
        .clockid = CLOCK_MONOTONIC,
    };
}

/* In a mapping that is read-only, the kernel writes over the oldest records. */
static long map_log(uint32_t tid)
{
    struct perf_event_attr attributes = switches_event(UINT32_MAX);
    long descriptor =
        SYSTEM_CALL(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (descriptor < 0)
        return descriptor;
    long ring = SYSTEM_CALL(SYS_mmap, system_place(mapping_bytes()), mapping_bytes(), PROT_READ,
                            MAP_SHARED, descriptor, 0);
    SYSTEM_CALL(SYS_close, descriptor);
    return ring;
}

bool switches_open(struct switches *switches, uint32_t tid)
{
    long ring = open_count < MOST_LOGS ? map_log(tid) : -1;
    if (ring < 0)
        return false;
    open_count++;
    *switches = (struct switches){ (void *)ring, .awake_run_ns = MOMENT_NS };
    return true;
}

void switches_forget(struct switches *switches)
{
    open_count -= switches->ring != NULL;
    *switches = (struct switches){ 0 };
}

void switches_close(struct switches *switches)
{
    if (switches->ring)
        system_unmap((void *)switches->ring, mapping_bytes());
    switches_forget(switches);
}

static void decide(struct switches *switches, int64_t *into_ns)
{
    *into_ns += switches->undecided_ns;
    switches->undecided_ns = switches->later_run_ns = 0;
}

static void begin_turn(struct switches *switches, int64_t away_ns)
{
    if (switches->is_preempted && switches->awake_run_ns >= MOMENT_NS)
        switches->undecided_ns += away_ns;
}

static void end_turn(struct switches *switches, int64_t run_ns, bool is_preempted)
{
    switches->awake_run_ns = is_preempted ? switches->awake_run_ns + run_ns : 0;
    switches->later_run_ns += run_ns;
    if (switches->later_run_ns >= MOMENT_NS || !switches->undecided_ns)
        decide(switches, &switches->found.amid_ns);
    else if (!is_preempted)
        decide(switches, &switches->found.entering_ns);
}

static void add_switch(struct switches *switches, struct switch_record record)
{
    int64_t ns = switches->last_ns ? record.time_ns - switches->last_ns : 0;
    bool is_preempted = record.header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    switches->is_running = !(record.header.misc & PERF_RECORD_MISC_SWITCH_OUT);
    if (switches->is_running)
        begin_turn(switches, ns);
    else
        end_turn(switches, ns, is_preempted);
    switches->is_preempted = is_preempted;
    switches->last_ns = record.time_ns;
}

/* The event writes no other kind of record, so none lies across the ring's end. */
bool switches_read(struct switches *switches)
{
    const struct perf_event_mmap_page *ring = switches->ring;
    const char *data = (const char *)ring + ring->data_offset;
    int64_t now_ns = clock_now_ns();
    uint64_t start = switches->tail;
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
    if (head - start >= ring->data_size)
        return false;
    for (; switches->tail < head; switches->tail += sizeof(struct switch_record))
        add_switch(switches,
                   *(const struct switch_record *)(data + switches->tail % ring->data_size));
    if (switches->is_running && switches->later_run_ns + now_ns - switches->last_ns >= MOMENT_NS)
        decide(switches, &switches->found.amid_ns);
    atomic_thread_fence(memory_order_acquire);
    return __atomic_load_n(&ring->data_head, __ATOMIC_RELAXED) - start < ring->data_size;
}

int64_t switches_undecided_ns(const struct switches *switches, int64_t now_ns)
{
    return switches->undecided_ns +
           (switches->is_preempted ? GREATER(now_ns - switches->last_ns, 0) : 0);
}
