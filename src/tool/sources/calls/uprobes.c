#include "tool/sources/calls/uprobes.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tool/process/proc.h"
#include "tool/process/tracer.h"
#include "tool/sources/kernel/events.h"

/* How far into the function its first push is, if nothing with an effect comes before; or -1. */
static int find_push(struct call_entry entry)
{
    enum { REX_B = 0x41, PUSH = 0x50, REGISTER_BITS = 7 };
    static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
    uint8_t bytes[sizeof endbr64 + 2];
    struct cursor code = elf_file_bytes_at(entry.file->elf, entry.file_address);
    if (entry.file->elf->architecture != ARCHITECTURE_X86_64 ||
        !cursor_read(&code, bytes, sizeof bytes))
        return -1;
    int start = memcmp(bytes, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
    return (bytes[start + (bytes[start] == REX_B)] & ~REGISTER_BITS) == PUSH ? start : -1;
}

bool uprobes_suit(const struct uprobes *uprobes, struct call_entry entry)
{
    return uprobes->copier && !uprobes->has_failed && uprobes->count < COPY_PROBES &&
           find_push(entry) >= 0;
}

struct offset_search {
    uint64_t address;
    uint64_t inode;
    uint64_t offset; /* in the file; or 0 */
};

/* Code that has been copied to huge pages is no longer the file's. */
static void find_offset(void *context, const struct perf_mapping *record)
{
    struct offset_search *search = context;
    const struct mapping *mapping = &record->mapping;
    if (record->inode == search->inode &&
        search->address - mapping->start < mapping->end - mapping->start)
        search->offset = search->address - mapping->start + mapping->offset;
}

static int open_uprobe(pid_t tid, struct call_entry entry)
{
    struct stat status;
    int64_t type = kernel_setting("/sys/bus/event_source/devices/uprobe/type", -1);
    if (type < 0 || fstat(entry.file->elf->descriptor, &status) != 0)
        return -1;
    struct offset_search search = { entry.address + (uint64_t)find_push(entry), status.st_ino };
    proc_each_mapping(tid, find_offset, &search);
    char *path = memory_format("/proc/self/fd/%d", entry.file->elf->descriptor);
    struct perf_event_attr attributes = { .size = sizeof attributes,
                                          .type = (uint32_t)type,
                                          .sample_period = 1,
                                          .uprobe_path = (uintptr_t)path,
                                          .probe_offset = search.offset };
    int descriptor = search.offset ? event_open(&attributes, tid, -1) : -1;
    free(path);
    return descriptor;
}

int uprobes_add(struct uprobes *uprobes, pid_t tid, struct call_entry entry, int64_t interval,
                uint64_t *event)
{
    int link = -1;
    int descriptor = open_uprobe(tid, entry);
    if (descriptor >= 0 && ioctl(descriptor, PERF_EVENT_IOC_ID, event) == 0)
        link =
            copier_attach_probe(uprobes->copier, descriptor, uprobes->count,
                                (struct copy_probe){ *event, (uint64_t)interval, (uint32_t)tid });
    if (link < 0) {
        if (descriptor >= 0)
            close(descriptor);
        uprobes->has_failed = true;
        return -1;
    }
    tracer_direct_signal(descriptor, tid);
    uprobes->descriptors[uprobes->count][0] = link;
    uprobes->descriptors[uprobes->count][1] = descriptor;
    return (int)uprobes->count++;
}

void uprobes_mute(const struct uprobes *uprobes, int number, bool is_muted)
{
    tracer_mute_signal(uprobes->descriptors[number][1], is_muted);
}

int64_t uprobes_stop(const struct uprobes *uprobes, int number)
{
    return copier_stop_probe(uprobes->copier, (uint32_t)number);
}

void uprobes_close(struct uprobes *uprobes)
{
    for (; uprobes->count > 0; uprobes->count--) {
        close(uprobes->descriptors[uprobes->count - 1][0]);
        close(uprobes->descriptors[uprobes->count - 1][1]);
    }
}
