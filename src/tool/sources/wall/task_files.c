#include "tool/sources/wall/task_files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "tool/process/proc.h"

enum { LINE_BYTES = 256 };

/* `kept` may be NULL. Otherwise the file stays open in it, while there are descriptors to spare. */
static bool read_line(pid_t pid, pid_t tid, const char *name, int *kept, int highest_kept,
                      char line[static LINE_BYTES])
{
    int descriptor = kept ? *kept : -1;
    if (descriptor < 0) {
        snprintf(line, LINE_BYTES, "/proc/%d/task/%d/%s", pid, tid, name);
        descriptor = open(line, O_RDONLY | O_CLOEXEC);
    }
    ssize_t size = descriptor < 0 ? 0 : pread(descriptor, line, LINE_BYTES - 1, 0);
    line[GREATER(size, 0)] = '\0';
    if (kept && descriptor <= highest_kept)
        *kept = descriptor;
    else if (descriptor >= 0)
        close(descriptor);
    return size > 0;
}

static bool read_kept(struct watched_thread *thread, const char *name, int *kept,
                      char line[static LINE_BYTES])
{
    const struct watched_process *process = thread->process;
    return read_line(process->pid, thread->tid, name, kept,
                     process->watching->highest_kept_descriptor, line);
}

bool task_read_clocks(struct watched_thread *thread, struct thread_clocks *clocks)
{
    char line[LINE_BYTES];
    if (!read_kept(thread, "schedstat", &thread->schedstat, line))
        return false;
    char *next;
    clocks->cpu_ns = strtoll(line, &next, 10);
    thread->ready_ns = strtoll(next, &next, 10);
    clocks->turns = strtoull(next, NULL, 10);
    return true;
}

bool task_read_facts(pid_t pid, pid_t tid, struct task_facts *facts)
{
    char line[LINE_BYTES];
    *facts = (struct task_facts){ 0 };
    return read_line(pid, tid, "stat", NULL, 0, line) && task_stat_parse(line, facts);
}

static bool is_stopped_by_tracer(const struct watched_thread *thread)
{
    char line[LINE_BYTES];
    read_line(thread->process->pid, thread->tid, "stat", NULL, 0, line);
    const char *name_end = strrchr(line, ')');
    return name_end && strncmp(name_end, ") t", strlen(") t")) == 0;
}

/* chiri's own sampler may stop a running thread for a moment, which is no wait. */
enum sighting task_inspect(struct watched_thread *thread, struct blocked_call *call)
{
    char line[LINE_BYTES];
    read_kept(thread, "syscall", &thread->syscall, line);
    enum sighting sighting = blocked_call_parse(line, call);
    bool was_traced = thread->was_traced;
    thread->was_traced =
        sighting == SEEN_BLOCKED && call->kind == WAIT_OTHER && is_stopped_by_tracer(thread);
    if (thread->was_traced && !was_traced)
        return SEEN_RUNNING;
    if (sighting != SEEN_NOTHING)
        return sighting;
    struct task_facts facts;
    if (!read_line(thread->process->pid, thread->tid, "stat", NULL, 0, line) ||
        !task_stat_parse(line, &facts))
        return SEEN_ENDED;
    return SEEN_NOTHING;
}

void task_close_files(struct watched_thread *thread)
{
    if (thread->schedstat >= 0)
        close(thread->schedstat);
    if (thread->syscall >= 0)
        close(thread->syscall);
}

bool task_may_be_read(pid_t pid)
{
    char line[LINE_BYTES];
    return read_line(getpid(), getpid(), "schedstat", NULL, 0, line) &&
           strcmp(line, "0 0 0\n") != 0 && read_line(pid, pid, "syscall", NULL, 0, line) &&
           image_mark_read(pid).address;
}

struct image_mark image_mark_read(pid_t tid)
{
    struct image_mark mark = { .address = proc_auxiliary_value(tid, AT_RANDOM) };
    if (!proc_read_memory(tid, mark.address, mark.bytes, sizeof mark.bytes))
        mark.address = 0;
    return mark;
}

bool image_mark_is_gone(const struct image_mark *mark, pid_t tid)
{
    uint8_t bytes[IMAGE_MARK_BYTES];
    if (!mark->address)
        return false;
    return proc_read_memory(tid, mark->address, bytes, sizeof bytes)
               ? memcmp(bytes, mark->bytes, sizeof bytes) != 0
               : errno == EFAULT;
}
