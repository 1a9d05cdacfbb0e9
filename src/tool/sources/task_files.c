#include "tool/sources/task_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* In another namespace, a thread's number means another thread. */
static bool shares_pid_namespace(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/pid", pid);
    struct stat own;
    struct stat other;
    return stat("/proc/self/ns/pid", &own) == 0 && stat(path, &other) == 0 &&
           own.st_ino == other.st_ino;
}

int task_files_open_for_peer(int connection, uint32_t tid, enum task_file file)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        !shares_pid_namespace(peer.pid))
        return -EACCES;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%u/%s", peer.pid, tid,
             recorder_task_file_name(file));
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return descriptor < 0 ? -errno : descriptor;
}
