#include "tool/sources/calls/breakpoint.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/architecture.h"
#include "common/spool/kernel.h"
#include "tool/process/tracer.h"

static struct perf_event_attr attributes_of(const struct rings *rings, bool is_inherited,
                                            const struct breakpoint *breakpoint)
{
    struct perf_event_attr attributes = rings->attributes;
    attributes.type = PERF_TYPE_BREAKPOINT;
    attributes.config = 0;
    attributes.bp_type = HW_BREAKPOINT_X;
    attributes.bp_addr = breakpoint->entry.address;
    attributes.bp_len = RUNS_ON_X86_64 ? sizeof(long) : HW_BREAKPOINT_LEN_4;
    attributes.sample_period = (uint64_t)breakpoint->interval;
    attributes.exclude_kernel = 1;
    attributes.inherit = attributes.remove_on_exec = is_inherited;
    attributes.enable_on_exec = 0;
    attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = 0;
    attributes.task = 0;
    return attributes;
}

int breakpoint_open_event(const struct rings *rings, bool is_inherited, pid_t tid,
                          const struct ring *ring, struct breakpoint *breakpoint)
{
    const struct copier *copier = rings->copier;
    struct perf_event_attr attributes = attributes_of(rings, is_inherited, breakpoint);
    int descriptor = event_open(&attributes, tid, ring ? ring->processor : -1);
    if (descriptor < 0)
        return errno;
    VECTOR_PUSH(&breakpoint->descriptors, descriptor);
    uint64_t event;
    if (ioctl(descriptor, PERF_EVENT_IOC_ID, &event) != 0 ||
        (ring && ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) != 0) ||
        (copier && breakpoint->entry.file && copier_attach(copier, descriptor) != 0) ||
        (breakpoint->sends_signals && !tracer_direct_signal(descriptor, tid)) ||
        ioctl(descriptor, PERF_EVENT_IOC_ENABLE, 0) != 0)
        return errno;
    VECTOR_PUSH(&breakpoint->events, event);
    return 0;
}

void breakpoint_remove(const struct uprobes *uprobes, struct breakpoint *breakpoint)
{
    if (breakpoint->is_uprobe && !breakpoint->is_removed)
        breakpoint->calls += uprobes_stop(uprobes, breakpoint->uprobe);
    struct event_count sum = { breakpoint->calls };
    VECTOR_EACH(&breakpoint->descriptors, descriptor) {
        ioctl(*descriptor, PERF_EVENT_IOC_DISABLE, 0);
        event_count_read(&sum, *descriptor);
        close(*descriptor);
    }
    breakpoint->calls = (int64_t)sum.count;
    breakpoint->is_removed = true;
    VECTOR_FREE(&breakpoint->descriptors);
}

static frame_word word_of(struct call_entry entry)
{
    return frame_native(entry.file->number, entry.file_address);
}

void breakpoint_describe_entry(struct sampler *sampler, struct task_thread *thread,
                               struct call_entry entry)
{
    const struct spools *spools = &sampler->spools;
    frame_word word = word_of(entry);
    spools_describe_file(spools, thread, entry.file);
    writer_add(spools_writer(spools, thread), RECORD_KERNEL_ENTRY, &word, sizeof word, NULL, 0);
}

int64_t breakpoint_charge_unsampled(struct sampler *sampler, struct task_thread *thread,
                                    const struct breakpoint *breakpoint)
{
    struct call_entry entry = breakpoint->entry;
    int64_t calls = breakpoint->calls - breakpoint->sampled;
    if (!entry.file || calls <= 0)
        return 0;
    struct spool_writer *writer = spools_writer(&sampler->spools, thread);
    if (!writer)
        return 0;
    breakpoint_describe_entry(sampler, thread, entry);
    /* The library may be gone, or an inherited breakpoint have been in another program. */
    const struct mapping *mapping = address_space_find(&thread->process->space, entry.address);
    sampler_charge_callee(sampler, writer,
                          mapping && mapping->file == entry.file ? word_of(entry) : 0, calls);
    return calls;
}
