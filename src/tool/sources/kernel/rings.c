#include "tool/sources/kernel/rings.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "bpf/copy.h"

enum {
    /* A sample takes the room of a whole copy, however short the stack is, so the size of the copy
     * follows from that of the ring. A record has less than 64 KiB. */
    LARGEST_COPY_BYTES = 60 * 1024,
    SMALLEST_COPY_BYTES = 8 * 1024,
    CLOCK_RING_BYTES = 8 << 20,
    CLOCK_SAMPLES_IN_RING = 32,
    /* Other events come in bursts. */
    EVENT_RING_BYTES = 32 << 20,
    EVENT_SAMPLES_IN_RING = 256,
    SMALLEST_RING_BYTES = 64 * 1024,
    ALL_RINGS_BYTES = 256 << 20,
    /* The copier's records are only as large as the stacks, and all processors share its ring. */
    COPIER_BYTES_EACH_HZ = 4096,
    SMALLEST_COPIER_RING_BYTES = 4 << 20,
    LARGEST_COPIER_RING_BYTES = 64 << 20,
    RING_BESIDE_COPIER_BYTES = 512 * 1024,
    WAKEUPS_IN_RING = 8,
    PERF_READS_LOST = 1 << 4, /* PERF_FORMAT_LOST, which older headers lack */
};

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static void use_spool_clock(struct perf_event_attr *attributes)
{
    attributes->use_clockid = 1;
    attributes->clockid = CLOCK_MONOTONIC;
}

/* The ring belongs to an event of chiri's own that counts nothing, so that it outlives any thread.
 * Returns 0 or an errno, which is ENOMEM when the ring is too large. */
static int add_ring(struct rings *rings, int processor)
{
    static const struct event_kind nothing = { "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY };
    struct perf_event_attr attributes = event_attributes(&nothing, false);
    use_spool_clock(&attributes);
    attributes.inherit = 0;
    attributes.watermark = 1;
    attributes.wakeup_watermark = rings->bytes_each / WAKEUPS_IN_RING;
    int descriptor = event_open(&attributes, 0, processor);
    if (descriptor < 0)
        return errno == ENODEV ? 0 : errno; /* the processor is offline */
    void *control = mmap(NULL, page_bytes() + rings->bytes_each, PROT_READ | PROT_WRITE, MAP_SHARED,
                         descriptor, 0);
    if (control == MAP_FAILED) {
        close(descriptor);
        return ENOMEM;
    }
    VECTOR_PUSH(&rings->rings, (struct ring){ descriptor, processor, control });
    return 0;
}

static void remove_rings(struct rings *rings)
{
    VECTOR_EACH(&rings->rings, ring) {
        munmap(ring->control, page_bytes() + rings->bytes_each);
        close(ring->descriptor);
    }
    VECTOR_FREE(&rings->rings);
}

static bool add_rings(struct rings *rings, struct error *error)
{
    int processors = (int)sysconf(_SC_NPROCESSORS_CONF);
    while (rings->bytes_each * (size_t)processors > ALL_RINGS_BYTES &&
           rings->bytes_each > LARGEST_COPY_BYTES * CLOCK_SAMPLES_IN_RING)
        rings->bytes_each /= 2;
    for (; rings->bytes_each >= SMALLEST_RING_BYTES; rings->bytes_each /= 2) {
        int failure = 0;
        for (int processor = 0; processor < processors && !failure; processor++)
            failure = add_ring(rings, processor);
        if (failure != ENOMEM)
            return !failure ||
                   event_explain_failure(&event_kinds[EVENT_TASK_CLOCK], failure, error);
        remove_rings(rings);
        rings->is_cramped = true;
    }
    return error_set(error, "there is too little locked memory for the kernel's sample buffers; "
                            "raise ulimit -l, or stop this user's other profilers");
}

static struct perf_event_attr sampling_attributes(struct sampling sampling)
{
    struct perf_event_attr attributes =
        event_attributes(sampling.kind, sampling.kind->is_kernels_own || event_may_watch_kernel());
    use_spool_clock(&attributes);
    attributes.enable_on_exec = sampling.starts_at_exec;
    attributes.freq = sampling.period == 0;
    attributes.sample_period = sampling.period ? sampling.period : sampling.rate_hz;
    attributes.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attributes.read_format = EVENT_READ_FORMAT | PERF_READS_LOST;
    attributes.sample_id_all = 1;
    attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = 1;
    attributes.task = 1;
    return attributes;
}

static void ask_for_stacks(struct rings *rings, bool is_steady)
{
    struct perf_event_attr *attributes = &rings->attributes;
    size_t copy_bytes =
        rings->bytes_each / (is_steady ? CLOCK_SAMPLES_IN_RING : EVENT_SAMPLES_IN_RING);
    /* Asked for its period, a software event with a fixed one would sample every event. */
    attributes->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
                               PERF_SAMPLE_STACK_USER | (attributes->freq ? PERF_SAMPLE_PERIOD : 0);
    attributes->exclude_callchain_kernel = attributes->exclude_kernel || !rings->has_kernel_frames;
    attributes->sample_regs_user = COPY_REGISTER_MASK;
    attributes->sample_stack_user =
        (uint32_t)LESSER(GREATER(copy_bytes, SMALLEST_COPY_BYTES), LARGEST_COPY_BYTES);
}

static size_t copier_ring_bytes(struct sampling sampling, bool is_steady)
{
    size_t wanted =
        is_steady ? sampling.rate_hz * COPIER_BYTES_EACH_HZ * (size_t)sysconf(_SC_NPROCESSORS_ONLN)
                  : EVENT_RING_BYTES;
    size_t bytes = SMALLEST_COPIER_RING_BYTES;
    while (bytes < LESSER(wanted, LARGEST_COPIER_RING_BYTES))
        bytes *= 2;
    return bytes;
}

/* Processors may be of several kinds, and each takes only its own kind's hardware event. */
static int open_on(const struct rings *rings, pid_t thread, int processor)
{
    struct perf_event_attr attributes = rings->attributes;
    int descriptor = -1;
    for (size_t i = 0; i < rings->config_count && descriptor < 0; i++) {
        attributes.config = rings->configs[i];
        descriptor = event_open(&attributes, thread, processor);
    }
    return descriptor;
}

bool rings_open(struct rings *rings, struct sampling sampling, struct error *error)
{
    bool is_steady = sampling.period == 0 || sampling.kind == &event_kinds[EVENT_TASK_CLOCK];
    struct error unused;
    unsigned uses = (sampling.wants_kernel_frames ? COPIER_KERNEL_CHAINS : 0) |
                    (event_is_dummy(sampling.kind) ? COPIER_UPROBES : 0);
    *rings = (struct rings){
        .kind = sampling.kind,
        .attributes = sampling_attributes(sampling),
        .copier = copier_open(copier_ring_bytes(sampling, is_steady), uses, &unused),
        .has_kernel_frames = sampling.wants_kernel_frames,
        .further_descriptor = -1,
        .usual_nice = getpriority(PRIO_PROCESS, 0),
        .bytes_each = is_steady ? CLOCK_RING_BYTES : EVENT_RING_BYTES,
    };
    if (rings->copier)
        rings->bytes_each = RING_BESIDE_COPIER_BYTES;
    if (!add_rings(rings, error))
        return false;
    if (!rings->copier)
        ask_for_stacks(rings, is_steady);
    rings->config_count = event_configs(sampling.kind, rings->configs);
    /* A trial on chiri itself tells what the system lacks from what the target forbids. */
    int trial = open_on(rings, 0, -1);
    if (trial < 0 && errno == EINVAL) {
        rings->attributes.read_format = EVENT_READ_FORMAT;
        trial = open_on(rings, 0, -1);
    }
    return trial >= 0 ? close(trial) == 0 : event_explain_failure(sampling.kind, errno, error);
}

void rings_close(struct rings *rings)
{
    VECTOR_EACH(&rings->events, event)
        close(event->descriptor);
    VECTOR_FREE(&rings->events);
    remove_rings(rings);
    copier_close(rings->copier);
    buffer_free(&rings->joined);
}

int rings_watch(struct rings *rings, pid_t thread, bool may_be_watched)
{
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);
    VECTOR_EACH(&rings->rings, ring) {
        int descriptor = open_on(rings, thread, ring->processor);
        if (descriptor < 0)
            return errno;
        VECTOR_PUSH(&rings->events, (struct ring_event){ descriptor, thread, !may_be_watched });
        if ((rings->copier && copier_attach(rings->copier, descriptor) != 0) ||
            ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) != 0 ||
            (!rings->attributes.enable_on_exec && ioctl(descriptor, PERF_EVENT_IOC_ENABLE, 0) != 0))
            return errno;
    }
    return 0;
}

void rings_reset(const struct rings *rings)
{
    VECTOR_EACH(&rings->events, event)
        ioctl(event->descriptor, PERF_EVENT_IOC_RESET, 0);
}

void rings_wait(const struct rings *rings, int other, int timeout_ms)
{
    size_t count = rings->rings.count;
    struct pollfd *waits = memory_allocate(count + 3, sizeof *waits);
    for (size_t i = 0; i < count; i++)
        waits[i] = (struct pollfd){ rings->rings.items[i].descriptor, POLLIN };
    waits[count++] = (struct pollfd){ other, POLLIN };
    waits[count++] = (struct pollfd){ rings->further_descriptor, POLLIN };
    if (rings->copier)
        waits[count++] = (struct pollfd){ copier_descriptor(rings->copier), POLLIN };
    poll(waits, count, timeout_ms);
    free(waits);
}

static const uint8_t *ring_bytes(const struct rings *rings, const struct ring *ring,
                                 uint64_t position)
{
    return (const uint8_t *)ring->control + ring->control->data_offset +
           position % rings->bytes_each;
}

/* Records are aligned, so neither a header nor a word wraps around. */
static struct perf_event_header next_header(const struct rings *rings, const struct ring *ring)
{
    struct perf_event_header header;
    memcpy(&header, ring_bytes(rings, ring, ring->tail), sizeof header);
    return header;
}

/* A sample begins with the identifier, the thread and the time. Other records end with the thread,
 * the time and the identifier. */
static void look_ahead(const struct rings *rings, struct ring *ring)
{
    ring->next_ns = INT64_MAX;
    if (ring->tail == ring->head)
        return;
    struct perf_event_header header = next_header(rings, ring);
    size_t offset = header.type == PERF_RECORD_SAMPLE ? sizeof header + 2 * sizeof(uint64_t)
                                                      : header.size - 2 * sizeof(uint64_t);
    memcpy(&ring->next_ns, ring_bytes(rings, ring, ring->tail + offset), sizeof ring->next_ns);
}

static struct ring_record next_record(struct rings *rings, const struct ring *ring)
{
    struct perf_event_header header = next_header(rings, ring);
    uint64_t start = ring->tail + sizeof header;
    size_t size = header.size - sizeof header;
    size_t before_end = rings->bytes_each - start % rings->bytes_each;
    const void *body = ring_bytes(rings, ring, start);
    if (size > before_end) {
        buffer_resize(&rings->joined, 0);
        buffer_add(&rings->joined, body, before_end);
        buffer_add(&rings->joined, ring_bytes(rings, ring, 0), size - before_end);
        body = rings->joined.bytes;
    }
    return (struct ring_record){ header, cursor_over(body, size), ring->next_ns, ring->processor };
}

struct drain {
    struct rings *rings;
    void (*visit)(void *context, const struct ring_record *record);
    void *context;
};

/* Whatever a record from before now depends on, such as a mapping, is in some ring by now. */
static void drain_until(const struct drain *drain, int64_t now_ns)
{
    struct rings *rings = drain->rings;
    VECTOR_EACH(&rings->rings, ring) {
        ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        look_ahead(rings, ring);
    }
    for (;;) {
        struct ring *oldest = NULL;
        VECTOR_EACH(&rings->rings, ring) {
            if (ring->next_ns <= (oldest ? oldest->next_ns : now_ns))
                oldest = ring;
        }
        if (!oldest)
            return;
        struct ring_record record = next_record(rings, oldest);
        drain->visit(drain->context, &record);
        oldest->tail += record.header.size;
        __atomic_store_n(&oldest->control->data_tail, oldest->tail, __ATOMIC_RELEASE);
        look_ahead(rings, oldest);
    }
}

static void visit_copy(void *context, struct cursor body, int64_t time_ns)
{
    const struct drain *drain = context;
    const struct copy_header *header = (const void *)body.next;
    drain_until(drain, time_ns);
    struct ring_record record = { { RING_RECORD_COPY }, body, time_ns, (int)header->processor };
    record.header.misc = header->is_in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    drain->visit(drain->context, &record);
}

void rings_drain(struct rings *rings, int64_t until_ns,
                 void (*visit)(void *context, const struct ring_record *record), void *context)
{
    struct drain drain = { rings, visit, context };
    if (rings->copier)
        copier_drain(rings->copier, until_ns, visit_copy, &drain);
    drain_until(&drain, until_ns);
}

struct ring_totals rings_totals(const struct rings *rings)
{
    struct ring_totals totals = { 0 };
    struct event_count all = { 0 };
    for (size_t next = 0; next < rings->events.count;) {
        const struct ring_event *first = &rings->events.items[next];
        struct event_count own = { 0 };
        for (; next < rings->events.count && rings->events.items[next].thread == first->thread;
             next++) {
            if (first->is_counted)
                event_count_read(&own, rings->events.items[next].descriptor);
        }
        totals.events += (int64_t)own.count;
        totals.lost_records += (int64_t)own.lost_records;
        all.enabled_ns += own.enabled_ns;
        all.running_ns += own.running_ns;
    }
    if (rings->copier)
        totals.lost_records += copier_losses(rings->copier);
    bool needs_counter = rings->kind->type == PERF_TYPE_HARDWARE;
    totals.scale = needs_counter ? event_count_scale(all) : 1;
    totals.never_ran = needs_counter && all.enabled_ns > 0 && all.running_ns == 0;
    return totals;
}

struct ring_totals rings_stop(const struct rings *rings)
{
    setpriority(PRIO_PROCESS, 0, rings->usual_nice);
    VECTOR_EACH(&rings->events, event)
        ioctl(event->descriptor, PERF_EVENT_IOC_DISABLE, 0);
    return rings_totals(rings);
}
