#include "tool/process/tracee.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "tool/process/proc.h"

static bool transfer(int request, pid_t tid, uintptr_t kind, void *values, size_t size)
{
    struct iovec vector = { values, size };
    return ptrace(request, tid, kind, &vector) == 0 && vector.iov_len == size;
}

static bool get_registers(pid_t tid, struct user_regs_struct *registers)
{
    return transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, registers, sizeof *registers);
}

static bool set_registers(pid_t tid, struct user_regs_struct *registers)
{
    return transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, registers, sizeof *registers);
}

#if defined(__x86_64__)

bool tracee_read_registers(pid_t tid, struct copy_header *header)
{
    struct user_regs_struct all;
    if (!get_registers(tid, &all))
        return false;
    const uint64_t ordered[COPY_REGISTERS] = { all.rax, all.rbx, all.rcx, all.rdx, all.rsi, all.rdi,
                                               all.rbp, all.rsp, all.rip, all.r8,  all.r9,  all.r10,
                                               all.r11, all.r12, all.r13, all.r14, all.r15 };
    memcpy(header->registers, ordered, sizeof ordered);
    header->thread_pointer = all.fs_base;
    header->has_registers = true;
    return true;
}

/* Of a call to epoll; negative when it has none, or is another call. */
static int64_t timeout_of(pid_t tid, const struct user_regs_struct *registers)
{
    enum { EPOLL_PWAIT2 = 441, LONGEST_SECONDS = 1 << 30 };
    struct timespec time;
    if (registers->orig_rax == SYS_epoll_wait || registers->orig_rax == SYS_epoll_pwait)
        return (int32_t)registers->r10 * NS_PER_MS;
    if (registers->orig_rax == EPOLL_PWAIT2 &&
        proc_read_memory(tid, registers->r10, &time, sizeof time) &&
        (uint64_t)time.tv_sec < LONGEST_SECONDS && (uint64_t)time.tv_nsec < NS_PER_SECOND)
        return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
    return -1;
}

/* A restart begins the timeout anew, so a stream of signals must not put it off for ever. The call
 * is the same if the thread has only blocked and stopped since. */
static bool has_timed_out(pid_t tid, struct restarted_wait *wait)
{
    int64_t switches = proc_status_number(tid, "voluntary_ctxt_switches", false);
    if (!wait->deadline_ns || switches - wait->switches > 2)
        wait->deadline_ns = clock_now_ns() + wait->timeout_ns;
    wait->switches = switches;
    if (clock_now_ns() < wait->deadline_ns)
        return false;
    wait->deadline_ns = 0;
    return true;
}

void tracee_restart_wait(pid_t tid, int signal, struct restarted_wait *wait)
{
    enum { ERESTARTNOHAND = 514 };
    struct user_regs_struct registers;
    if (!get_registers(tid, &registers) || (int64_t)registers.orig_rax < 0 ||
        (int64_t)registers.rax != -EINTR || registers.orig_rax == SYS_close)
        return;
    /* If a handler runs, the kernel ends the call with EINTR after all, and the next is a new one.
     */
    bool is_handled = signal && proc_has_bit(tid, "status", "SigCgt", signal - 1);
    int64_t timeout_ns = is_handled ? -1 : timeout_of(tid, &registers);
    if (timeout_ns != wait->timeout_ns)
        *wait = (struct restarted_wait){ .timeout_ns = timeout_ns };
    bool is_over = timeout_ns >= 0 && has_timed_out(tid, wait);
    registers.rax = is_over ? 0 : (uint64_t)-ERESTARTNOHAND;
    set_registers(tid, &registers);
}

bool tracee_is_stepping(pid_t tid)
{
    (void)tid;
    return false;
}

/* execve, and if that fails exit_group(126) */
static const char exec_code[] = "\xb8\x3b\0\0\0\x0f\x05\xbf\x7e\0\0\0\xb8\xe7\0\0\0\x0f\x05";

#define PC rip
#define SP rsp
#define EXEC_PATH rdi
#define EXEC_WORDS rsi
#define EXEC_ENVIRONMENT rdx

#else

bool tracee_read_registers(pid_t tid, struct copy_header *header)
{
    struct user_regs_struct all;
    if (!get_registers(tid, &all) ||
        !transfer(PTRACE_GETREGSET, tid, NT_ARM_TLS, &header->thread_pointer,
                  sizeof header->thread_pointer))
        return false;
    memcpy(header->registers, &all, sizeof header->registers);
    header->has_registers = true;
    return true;
}

/* Here the kernel has overwritten the call's first argument before the stop. */
void tracee_restart_wait(pid_t tid, int signal, struct restarted_wait *wait)
{
    (void)tid, (void)signal, (void)wait;
}

bool tracee_is_stepping(pid_t tid)
{
    enum { SOFTWARE_STEP = 1 << 21 };
    struct user_regs_struct registers;
    return get_registers(tid, &registers) && (registers.pstate & SOFTWARE_STEP);
}

/* The same, with the path in x3: x0 is yet to get the first exec's result. */
static const uint32_t exec_code[] = { 0xaa0303e0, 0xd2801ba8, 0xd4000001,
                                      0xd2800fc0, 0xd2800bc8, 0xd4000001 };

#define PC pc
#define SP sp
#define EXEC_PATH regs[3]
#define EXEC_WORDS regs[1]
#define EXEC_ENVIRONMENT regs[2]

#endif

static bool write_memory(pid_t tid, uintptr_t address, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(uintptr_t)) {
        uintptr_t word = 0;
        memcpy(&word, (const char *)bytes + done, LESSER(size - done, sizeof word));
        if (ptrace(PTRACE_POKEDATA, tid, address + done, word) != 0)
            return false;
    }
    return true;
}

static bool is_privileged(const char *program)
{
    struct stat status;
    return stat(program, &status) == 0 && ((status.st_mode & (S_ISUID | S_ISGID)) ||
                                           getxattr(program, "security.capability", NULL, 0) > 0);
}

/* The path by which the thread itself reaches its program, under a root that may not be ours. */
static bool find_own_path(pid_t tid, const char *program, char path[static PATH_MAX])
{
    char root[PATH_MAX] = "";
    char *link = memory_format("/proc/%d/root", tid);
    bool is_read =
        readlink(link, root, sizeof root - 1) > 0 && readlink(program, path, PATH_MAX - 1) > 0;
    size_t root_size = strlen(root);
    if (strncmp(path, root, root_size) == 0 && path[root_size] == '/')
        memmove(path, path + root_size, strlen(path + root_size) + 1);
    char *under_root = memory_format("%s%s", link, path);
    struct stat wanted, found;
    bool is_same = is_read && stat(program, &wanted) == 0 && stat(under_root, &found) == 0 &&
                   wanted.st_dev == found.st_dev && wanted.st_ino == found.st_ino;
    free(under_root);
    free(link);
    return is_same;
}

/* Nothing of the new program has run, and all that is written to is about to be replaced. */
static bool repeat_exec(pid_t tid, const char *program)
{
    char path[PATH_MAX] = "";
    struct user_regs_struct registers;
    uint64_t count;
    if (!find_own_path(tid, program, path) || !get_registers(tid, &registers) ||
        !proc_read_memory(tid, registers.SP, &count, sizeof count))
        return false;
    registers.EXEC_PATH = registers.SP - sizeof path;
    registers.EXEC_WORDS = registers.SP + sizeof count;
    registers.EXEC_ENVIRONMENT = registers.EXEC_WORDS + (count + 1) * sizeof count;
    return write_memory(tid, registers.EXEC_PATH, path, strlen(path) + 1) &&
           write_memory(tid, registers.PC, exec_code, sizeof exec_code) &&
           set_registers(tid, &registers);
}

bool tracee_keep_privileges(pid_t tid)
{
    char *program = memory_format("/proc/%d/exe", tid);
    bool is_kept =
        is_privileged(program) &&
        (proc_has_bit(getpid(), "status", "CapEff", CAP_SYS_PTRACE) || repeat_exec(tid, program));
    free(program);
    return is_kept;
}

bool tracee_blocks_signal(pid_t tid, int signal)
{
    uint64_t mask = 0;
    ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask);
    return mask >> (signal - 1) & 1;
}
