#include "tool/process/tracee.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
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
static bool has_timed_out(pid_t tid, int64_t timeout_ns, struct restarted_wait *wait)
{
    int64_t switches = proc_status_number(tid, "voluntary_ctxt_switches", false);
    if (!wait->deadline_ns || switches - wait->switches > 2)
        wait->deadline_ns = clock_now_ns() + timeout_ns;
    wait->switches = switches;
    if (clock_now_ns() < wait->deadline_ns)
        return false;
    wait->deadline_ns = 0;
    return true;
}

void tracee_restart_wait(pid_t tid, struct restarted_wait *wait)
{
    enum { ERESTARTNOHAND = 514 };
    struct user_regs_struct registers;
    if (!get_registers(tid, &registers) || (int64_t)registers.orig_rax < 0 ||
        (int64_t)registers.rax != -EINTR || registers.orig_rax == SYS_close)
        return;
    int64_t timeout_ns = timeout_of(tid, &registers);
    bool is_over = timeout_ns >= 0 && has_timed_out(tid, timeout_ns, wait);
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
void tracee_restart_wait(pid_t tid, struct restarted_wait *wait)
{
    (void)tid, (void)wait;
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

static bool find_privileged_program(pid_t tid, char path[static PATH_MAX])
{
    struct stat status;
    char *link = memory_format("/proc/%d/exe", tid);
    bool is_privileged = stat(link, &status) == 0 &&
                         ((status.st_mode & (S_ISUID | S_ISGID)) ||
                          getxattr(link, "security.capability", NULL, 0) > 0) &&
                         readlink(link, path, PATH_MAX - 1) > 0;
    free(link);
    return is_privileged && !strstr(path, " (deleted)");
}

/* Nothing of the new program has run, and all that is written to is about to be replaced. */
bool tracee_repeat_privileged_exec(pid_t tid)
{
    char path[PATH_MAX] = "";
    struct user_regs_struct registers;
    uint64_t count;
    if (!find_privileged_program(tid, path) || !get_registers(tid, &registers) ||
        !proc_read_memory(tid, registers.SP, &count, sizeof count))
        return false;
    registers.EXEC_PATH = registers.SP - sizeof path;
    registers.EXEC_WORDS = registers.SP + sizeof count;
    registers.EXEC_ENVIRONMENT = registers.EXEC_WORDS + (count + 1) * sizeof count;
    return write_memory(tid, registers.EXEC_PATH, path, strlen(path) + 1) &&
           write_memory(tid, registers.PC, exec_code, sizeof exec_code) &&
           set_registers(tid, &registers);
}
