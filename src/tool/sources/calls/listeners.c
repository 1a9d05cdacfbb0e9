#include "tool/sources/calls/listeners.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "tool/process/proc.h"
#include "tool/process/tracer.h"

enum { LONGEST_GAP_MS = 4000 };

static bool take_turn(struct listener *listener, int64_t now_ns)
{
    if (listener->is_for_good || now_ns < listener->next_look_ns)
        return false;
    if (!listener->first_look_ns)
        listener->first_look_ns = now_ns;
    listener->next_look_ns =
        now_ns + LESSER(now_ns - listener->first_look_ns, LONGEST_GAP_MS * NS_PER_MS);
    return true;
}

static bool is_signalfd_for_signal(pid_t tid, DIR *descriptors, const char *number)
{
    char target[32] = "";
    if (readlinkat(dirfd(descriptors), number, target, sizeof target - 1) < 0 ||
        strcmp(target, "anon_inode:[signalfd]") != 0)
        return false;
    char *name = memory_format("fdinfo/%s", number);
    bool is_taken = proc_has_bit(tid, name, "sigmask", TRACER_SIGNAL - 1);
    free(name);
    return is_taken;
}

static bool has_signalfd(pid_t tid)
{
    char *path = memory_format("/proc/%d/fd", tid);
    DIR *descriptors = opendir(path);
    free(path);
    if (!descriptors)
        return false;
    bool is_found = false;
    for (struct dirent *entry; !is_found && (entry = readdir(descriptors));)
        is_found = is_signalfd_for_signal(tid, descriptors, entry->d_name);
    closedir(descriptors);
    return is_found;
}

bool listeners_notice(struct listener *process, struct listener *thread, pid_t tid, int64_t now_ns)
{
    if (!take_turn(thread, now_ns))
        return false;
    enum signal_fate fate = tracer_signal_fate(tid);
    if (fate == SIGNAL_IS_BLOCKED && take_turn(process, now_ns))
        process->is_found = has_signalfd(tid);
    bool was_found = thread->is_found;
    thread->is_for_good = fate == SIGNAL_IS_AWAITED;
    thread->is_found = thread->is_for_good || (fate == SIGNAL_IS_BLOCKED && process->is_found);
    return thread->is_found != was_found;
}
