#include "tool/sources/kernel/generated.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/spool/jitdump.h"
#include "tool/decode/held_files.h"
#include "tool/process/live_files.h"
#include "tool/process/proc.h"

static bool read_code(void *context, uintptr_t address, void *into, size_t size)
{
    const struct task_thread *thread = context;
    return proc_read_memory(thread->tid, address, into, size);
}

static struct jit_observer *observer_of(struct task_thread *thread)
{
    struct process_spool *process = thread->process->data;
    struct jit_observer *observer = &process->observer;
    observer->context = thread;
    if (observer->read)
        return observer;
    pid_t pid = thread->process->pid;
    int64_t own_pid = proc_status_number(pid, "NStgid", true);
    int64_t user = proc_status_number(pid, "Uid", true);
    observer->read = read_code;
    observer->pid = (uint32_t)(own_pid > 0 ? own_pid : pid);
    observer->user = user >= 0 ? (uint32_t)user : geteuid();
    /* A path through /proc ends with the process, so it is used only where it has to be. */
    if (proc_mount_namespace(thread->tid))
        snprintf(observer->map_path, sizeof observer->map_path, "/proc/%d/root/tmp/perf-%u.map",
                 pid, observer->pid);
    else
        snprintf(observer->map_path, sizeof observer->map_path, "/tmp/perf-%u.map", observer->pid);
    return observer;
}

/* The process chooses what is at the path, so nothing but a regular file is ever opened for
 * reading. */
static void hold(const struct spools *spools, const char *path, int flags)
{
    struct stat status;
    int handle = open(path, O_PATH | O_CLOEXEC | flags);
    if (handle < 0)
        return;
    char *own_path = memory_format("/proc/self/fd/%d", handle);
    int descriptor = fstat(handle, &status) == 0 && S_ISREG(status.st_mode)
                         ? open(own_path, O_RDONLY | O_CLOEXEC)
                         : -1;
    if (descriptor >= 0)
        held_files_add(spools->folder, descriptor);
    free(own_path);
    close(handle);
}

void generated_note_sample(const struct spools *spools, struct task_thread *thread,
                           const struct walk *walk, int64_t time_ns)
{
    struct jit_observer *observer = observer_of(thread);
    struct spool_writer *writer = spools_writer(spools, thread);
    if (jit_observe_map(observer, writer, time_ns))
        hold(spools, observer->map_path, O_NOFOLLOW);
    jit_observe_code(observer, writer, walk, time_ns);
}

void generated_note_mapping(const struct spools *spools, struct task_thread *thread,
                            const struct perf_mapping *record)
{
    struct process_spool *process = thread->process->data;
    if (!jitdump_has_path(record->path) || (process && process->dump_inode == record->inode))
        return;
    struct stat status;
    char *place = live_files_locate(thread->tid, record, record->path, &status);
    struct spool_writer *writer = place ? spools_writer(spools, thread) : NULL;
    if (writer) {
        process = thread->process->data;
        process->dump_inode = record->inode;
        hold(spools, place, 0);
        jit_observe_dump(observer_of(thread), writer, record->path, &status);
    }
    free(place);
}
