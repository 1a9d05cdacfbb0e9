#include "tool/decode/spool_owner.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "tool/process/proc.h"
#include "tool/process/state.h"

static uint64_t namespace_of(const char *process)
{
    struct stat status;
    char *path = memory_format("/proc/%s/ns/pid", process);
    bool is_known = stat(path, &status) == 0;
    free(path);
    return is_known ? status.st_ino : 0;
}

static pid_t find_in_namespace(uint64_t namespace, uint32_t inner_pid)
{
    pid_t found = 0;
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && !found && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && namespace_of(entry->d_name) == namespace &&
            proc_status_number(pid, "NStgid", true) == inner_pid)
            found = pid;
    }
    if (processes)
        closedir(processes);
    return found;
}

/* One that began after the spool has only the same id. */
static bool is_running_since(pid_t pid, int64_t start_ns)
{
    struct process_state state = { .start_ns = -1 };
    bool is_alive = process_state_read(pid, &state);
    /* /proc may hide other users' processes. */
    if (state.start_ns < 0)
        return kill(pid, 0) == 0 || errno != ESRCH;
    int64_t suspended_ns = clock_read_ns(CLOCK_BOOTTIME) - clock_now_ns();
    return is_alive &&
           state.start_ns - suspended_ns - NS_PER_SECOND / sysconf(_SC_CLK_TCK) <= start_ns;
}

pid_t spool_owner_find(const struct spool_header *header)
{
    pid_t pid = (pid_t)header->pid;
    if (header->outside_writer != OUTSIDE_WRITER_NONE)
        return header->outside_writer == OUTSIDE_WRITER_OPEN ? pid : 0;
    if (header->pid_namespace && header->pid_namespace != namespace_of("self"))
        pid = find_in_namespace(header->pid_namespace, header->pid);
    return pid > 0 && is_running_since(pid, header->start_ns) ? pid : 0;
}
