/* Gives up the privilege that its argument names, and prints "ok" if all its threads have then the
 * same ones, and the watcher is among them. With a second argument it makes the system call itself,
 * unseen by any wrapper, and allows some time. */
#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/system_call.h"

enum { NOBODY = 65534, TEXT_BYTES = 2048 };

static bool is_unseen;
static DIR *tasks; /* opened before a change of root folder */

#define CALL(...) (is_unseen ? SYSTEM_CALL(__VA_ARGS__) : syscall(__VA_ARGS__))

static long give_up(const char *what)
{
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
    struct __user_cap_data_struct none[2] = { 0 };
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog filter = { 1, &allow };
    gid_t group = NOBODY;
    if (strcmp(what, "user") == 0)
        return is_unseen ? SYSTEM_CALL(SYS_setuid, NOBODY) : setuid(NOBODY);
    if (strcmp(what, "effective_user") == 0)
        return seteuid(NOBODY);
    if (strcmp(what, "group") == 0)
        return setgid(NOBODY);
    if (strcmp(what, "groups") == 0)
        return setgroups(1, &group);
    if (strcmp(what, "capabilities") == 0)
        return CALL(SYS_capset, &header, none);
    if (strcmp(what, "bounding_set") == 0)
        return prctl(PR_CAPBSET_DROP, CAP_SYS_BOOT, 0, 0, 0);
    if (strcmp(what, "root") == 0)
        return is_unseen ? SYSTEM_CALL(SYS_chroot, ".") : chroot(".");
    if (strcmp(what, "one_thread") == 0)
        return unshare(CLONE_THREAD);
    if (CALL(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        strcmp(what, "new_privileges") == 0)
        return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) - 1;
    return CALL(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter);
}

static void read_privileges(const char *task, char *text)
{
    static const char *const keys[] = { "Uid", "Gid", "Groups", "Cap", "NoNewPrivs", "Seccomp" };
    char line[300];
    struct stat root = { 0 };
    snprintf(line, sizeof line, "%s/root", task);
    fstatat(dirfd(tasks), line, &root, 0);
    snprintf(text, TEXT_BYTES, "%lu %lu\n", root.st_dev, root.st_ino);
    snprintf(line, sizeof line, "%s/status", task);
    FILE *file = fdopen(openat(dirfd(tasks), line, O_RDONLY), "r");
    while (file && fgets(line, sizeof line, file)) {
        for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
            if (strncmp(line, keys[i], strlen(keys[i])) == 0)
                strncat(text, line, TEXT_BYTES - 1 - strlen(text));
        }
    }
    if (file)
        fclose(file);
}

/* The number of threads, or 0 if one differs from the first. */
static int count_equal_threads(void)
{
    char own[TEXT_BYTES] = "";
    char other[TEXT_BYTES];
    int count = 0;
    bool differs = false;
    rewinddir(tasks);
    for (struct dirent *task; (task = readdir(tasks));) {
        if (task->d_name[0] == '.')
            continue;
        read_privileges(task->d_name, count++ ? other : own);
        differs |= count > 1 && strcmp(own, other) != 0;
    }
    return differs ? 0 : count;
}

__attribute__((noinline)) static void sleep_afterwards(void)
{
    usleep(200000);
}

/* In all threads. A later change of group then makes the watcher end. */
static int forbid(unsigned number)
{
    struct sock_filter steps[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };
    struct sock_fprog filter = { 4, steps };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) != 0)
        return 1;
    usleep(60000);
    return setgid(getgid());
}

static int forbid_each(void)
{
    static const unsigned numbers[] = { SYS_clone, SYS_exit, SYS_tgkill, SYS_getdents64,
                                        SYS_chdir };
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        int status = 1;
        if (fork() == 0)
            exit(forbid(numbers[i]));
        if (wait(&status) < 0 || status != 0)
            return printf("forbidding call %u: status %d\n", numbers[i], status);
    }
    return puts("ok") < 0;
}

int main(int argc, char **argv)
{
    if (strcmp(argv[1], "system_calls") == 0)
        return forbid_each();
    is_unseen = argc > 2;
    tasks = opendir("/proc/self/task");
    usleep(10000);
    if (give_up(argv[1]) != 0)
        return puts("refused") < 0;
    /* No thread replaces the watcher under a filter that the agent has not read. */
    int expected = is_unseen && strcmp(argv[1], "filter") == 0 ? 1 : 2;
    for (int tries = 0; is_unseen && tries < 5000 && count_equal_threads() != expected; tries++)
        usleep(1000);
    puts(count_equal_threads() == expected ? "ok" : "the threads differ");
    sleep_afterwards();
    return 0;
}
