#include "tool/sources/kernel/stop_copier.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "tool/process/interpreters.h"
#include "tool/process/live_memory.h"
#include "tool/process/state.h"
#include "tool/sources/kernel/events.h"

enum {
    WHOLE_STACK_BYTES = 256 * 1024,
    /* Of a stack that is deeper than that, or whose end is not known. */
    STACK_TOP_BYTES = 60 * 1024,
    STACK_ROOT_BYTES = 16 * 1024,
    /* A signal tells only the descriptor's number, and chiri's agent may send the same one. */
    LOWEST_DESCRIPTOR = 600,
    SHORTEST_PERIOD_NS = 50 * NS_PER_US,
    CHECK_GAP_NS = 200 * NS_PER_US, /* for each thread */
};

_Static_assert(WHOLE_STACK_BYTES + STACK_ROOT_BYTES + INTERPRETER_COUNT * INTERPRETER_COPY_BYTES +
                       LIVE_PAGE_BYTES <=
                   STOP_RECORD_BYTES,
               "a sample always fits");

struct stopped_thread {
    int event;
    bool has_full_period;
    bool has_stopped;      /* since the last check */
    uint64_t checked_ns;   /* its clock then */
    enum signal_fate fate; /* it is signalled only if that would stop it */
    struct stop_request request;
};

static bool tell(struct stop_ring *ring, enum stop_kind kind, pid_t id, int cause)
{
    struct stop_record *record = stop_ring_begin(ring, sizeof *record);
    if (record) {
        *record = (struct stop_record){ kind, sizeof *record, id, cause, clock_now_ns() };
        stop_ring_commit(ring, record);
    }
    return record != NULL;
}

/* With a first period of random length, a thread that lives for less than one has its share too.
 * A clock that leaves out the kernel never signals a thread in a system call. Never use
 * PERF_EVENT_IOC_REFRESH: on a software clock it freezes Linux 6.16 and 6.17. */
static int open_clock(pid_t tid, int64_t period_ns, bool is_muted)
{
    struct perf_event_attr attributes = event_attributes(&event_kinds[EVENT_TASK_CLOCK], false);
    attributes.inherit = 0;
    attributes.sample_period =
        GREATER(hash_word((uint64_t)clock_now_ns()) % (uint64_t)period_ns, SHORTEST_PERIOD_NS);
    int opened = event_open(&attributes, tid, -1);
    if (opened < 0)
        return -1;
    int event = fcntl(opened, F_DUPFD, LOWEST_DESCRIPTOR);
    close(opened);
    if (event < 0)
        return -1;
    bool is_directed = tracer_direct_signal(event, tid);
    if (is_directed && is_muted)
        tracer_mute_signal(event, true);
    if (is_directed && ioctl(event, PERF_EVENT_IOC_ENABLE, 0) == 0)
        return event;
    close(event);
    return -1;
}

/* The C library blocks all signals in a thread that is being made, and then gives it its maker's.
 */
static enum signal_fate first_fate(pid_t tid, const struct stopped_thread *maker)
{
    if (!maker)
        return tracer_signal_fate(tid);
    return maker->fate == SIGNAL_STOPS_THREAD ? SIGNAL_STOPS_THREAD : SIGNAL_IS_BLOCKED;
}

static void begin_thread(void *context, struct traced_thread *thread,
                         const struct traced_thread *origin)
{
    struct stop_copier *copier = context;
    const struct stopped_thread *maker = origin ? origin->data : NULL;
    const struct stop_request *request = maker ? &maker->request : copier->request;
    if (!request)
        return;
    struct stopped_thread *own = thread->data = memory_allocate(1, sizeof *own);
    own->request = *request;
    own->fate = first_fate(thread->tid, maker);
    bool is_muted = own->fate != SIGNAL_STOPS_THREAD;
    own->event = open_clock(thread->tid, copier->period_ns, is_muted);
    if (own->event < 0) {
        if (errno != ESRCH)
            tell(copier->ring, STOP_REFUSED, thread->pid, errno);
    } else if (!is_muted && !tell(copier->ring, STOP_BEGAN, thread->tid, 0)) {
        close(own->event);
        own->event = -1;
    }
}

static void end_thread(void *context, struct traced_thread *thread)
{
    struct stop_copier *copier = context;
    struct stopped_thread *own = thread->data;
    if (own && own->event >= 0) {
        close(own->event);
        tell(copier->ring, STOP_ENDED, thread->tid, 0);
    }
    free(own);
}

static void serve(void *context, struct tracer_loop *loop, const void *bytes, size_t size)
{
    struct stop_copier *copier = context;
    const struct stop_request *request = bytes;
    struct copy_image image;
    if (size != sizeof *request || !process_image_read(request->pid, &image) ||
        memcmp(&image, &request->image, sizeof image) != 0)
        return;
    copier->request = request;
    int cause = tracer_seize(loop, request->pid);
    copier->request = NULL;
    if (cause && cause != ESRCH && process_image_read(request->pid, &image))
        tell(copier->ring, STOP_REFUSED, request->pid, cause);
    size_t index = 0;
    for (const struct traced_thread *thread; (thread = tracer_next_thread(loop, &index));) {
        struct stopped_thread *own = thread->data;
        if (own && memcmp(&own->request.image, &request->image, sizeof request->image) == 0)
            own->request = *request;
    }
}

static struct copy_part *next_part(struct stop_record *record)
{
    return (struct copy_part *)((char *)record + record->size);
}

static void add_part(struct stop_record *record, struct copy_part part)
{
    *next_part(record) = part;
    record->size += part.size ? sizeof part + part.size : 0;
}

/* As far as it is mapped. */
static void add_memory(struct stop_record *record, pid_t tid, uintptr_t address, size_t size)
{
    size = align_down(size, sizeof address);
    struct iovec ours = { next_part(record) + 1, size };
    struct iovec theirs = { (void *)address, size };
    ssize_t copied = process_vm_readv(tid, &ours, 1, &theirs, 1, 0);
    add_part(record, (struct copy_part){ COPY_MEMORY,
                                         (uint32_t)align_down(GREATER(copied, 0), sizeof address),
                                         address });
}

/* The first thread's stack ends at start_stack, and another's below its thread pointer. What lies
 * below the stack pointer comes out as too far. */
static void add_stack(struct stop_record *record, const struct copy_header *header,
                      uintptr_t known_end)
{
    uintptr_t sp = header->registers[COPY_REGISTER_SP];
    size_t to_end = LESSER(header->image.start_stack - sp, header->thread_pointer - sp);
    size_t size = LESSER(to_end, known_end - sp);
    add_memory(record, record->id, sp, size <= WHOLE_STACK_BYTES ? size : STACK_TOP_BYTES);
    /* An interpreter's own stack may lie between a thread's first frames and the rest. */
    if (to_end - size > STACK_ROOT_BYTES && sp + to_end == header->thread_pointer)
        add_memory(record, record->id, sp + to_end - STACK_ROOT_BYTES, STACK_ROOT_BYTES);
}

static void add_parts(struct stop_record *record, const struct copy_header *header,
                      const struct copy_plans *plans)
{
    static struct live_memory pages;
    struct stack_window *memory = live_memory_open(&pages, record->id, record->id);
    uintptr_t known_end = 0;
    for (int id = 0; id < INTERPRETER_COUNT; id++) {
        const struct interpreter *kind = interpreter_kinds[id];
        struct interpreter_plan plan;
        if (!kind || !(plans->languages >> id & 1))
            continue;
        memcpy(plan.words, plans->words[id], sizeof plan.words);
        size_t size = kind->copy(&plan, memory, header->thread_pointer, next_part(record) + 1);
        add_part(record, (struct copy_part){ COPY_FRAMES + id, (uint32_t)align_up(size, 8) });
        if (size && kind->find_stack_end)
            known_end = kind->find_stack_end(&plan, memory, header->thread_pointer);
    }
    add_stack(record, header, known_end);
}

static void take_sample(const struct stop_copier *copier, const struct traced_thread *thread)
{
    const struct stopped_thread *own = thread->data;
    /* Room is kept for the records of threads that begin and end. */
    struct stop_record *record = stop_ring_begin(copier->ring, STOP_RECORD_BYTES);
    if (!record) {
        copier->ring->lost_samples++;
        return;
    }
    struct copy_header *header = (struct copy_header *)(record + 1);
    *record = (struct stop_record){ STOP_SAMPLE, sizeof *record + sizeof *header, thread->tid,
                                    .time_ns = clock_now_ns() };
    *header = (struct copy_header){ .time_ns = (uint64_t)record->time_ns,
                                    .period = (uint64_t)copier->period_ns,
                                    .pid = (uint32_t)thread->pid,
                                    .tid = (uint32_t)thread->tid,
                                    .languages = (uint16_t)own->request.plans.languages,
                                    .image = own->request.image };
    if (!tracee_read_registers(thread->tid, header))
        return;
    add_parts(record, header, &own->request.plans);
    stop_ring_commit(copier->ring, record);
}

static void set_full_period(const struct stop_copier *copier, struct stopped_thread *own)
{
    if (!own->has_full_period)
        ioctl(own->event, PERF_EVENT_IOC_PERIOD, &copier->period_ns);
    own->has_full_period = true;
}

/* A thread that blocks the signal would never stop, and may take it for one of the program's. It is
 * left to the sampler of native frames, and for good once it has been seen to wait for the signal.
 */
static void change_fate(const struct stop_copier *copier, const struct traced_thread *thread,
                        enum signal_fate fate)
{
    struct stopped_thread *own = thread->data;
    bool was_muted = own->fate != SIGNAL_STOPS_THREAD;
    bool is_muted = fate != SIGNAL_STOPS_THREAD;
    if (is_muted)
        set_full_period(copier, own);
    if (is_muted != was_muted) {
        if (!tell(copier->ring, is_muted ? STOP_ENDED : STOP_BEGAN, thread->tid, 0))
            return;
        tracer_mute_signal(own->event, is_muted);
    }
    own->fate = fate;
}

static void check_fate(const struct stop_copier *copier, const struct traced_thread *thread)
{
    struct stopped_thread *own = thread->data;
    struct event_count cpu = { 0 };
    if (own->fate == SIGNAL_IS_AWAITED || !event_count_read(&cpu, own->event) ||
        cpu.count == own->checked_ns)
        return;
    own->checked_ns = cpu.count;
    change_fate(copier, thread, tracer_signal_fate(thread->tid));
}

static void check_threads(void *context, struct tracer_loop *loop)
{
    struct stop_copier *copier = context;
    if (clock_now_ns() < copier->next_check_ns)
        return;
    size_t index = 0;
    for (const struct traced_thread *thread; (thread = tracer_next_thread(loop, &index));) {
        struct stopped_thread *own = thread->data;
        if (!own || own->event < 0)
            continue;
        if (!own->has_stopped)
            check_fate(copier, thread);
        own->has_stopped = false;
    }
    copier->next_check_ns = clock_now_ns() + (int64_t)index * CHECK_GAP_NS;
}

static bool handle_signal(void *context, struct traced_thread *thread, const siginfo_t *signal)
{
    const struct stop_copier *copier = context;
    struct stopped_thread *own = thread->data;
    if (!own || own->event < 0 || tracer_descriptor_of(signal) != own->event)
        return false;
    if (tracee_blocks_signal(thread->tid, TRACER_SIGNAL))
        change_fate(copier, thread, SIGNAL_IS_AWAITED);
    else if (own->fate == SIGNAL_STOPS_THREAD)
        take_sample(copier, thread);
    own->has_stopped = true;
    set_full_period(copier, own);
    return true;
}

const struct tracer_hooks stop_copier_hooks = {
    .message = serve,
    .began = begin_thread,
    .signal = handle_signal,
    .ended = end_thread,
    .tick = check_threads,
};
