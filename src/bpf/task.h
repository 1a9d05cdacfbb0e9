/* Reads the kernel's own record of the running thread. The structures name only the fields that
 * are used: libbpf finds their places in the running kernel's BTF. */
#ifndef BPF_TASK_H
#define BPF_TASK_H

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/copy.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

struct mm_struct {
    unsigned long start_code;
    unsigned long start_stack;
    unsigned long saved_auxv[1];
};

struct thread_struct {
    unsigned long fsbase; /* x86-64 */
    struct {
        unsigned long tp_value;
    } uw; /* AArch64 */
};

struct task_struct {
    struct mm_struct *mm;
    struct pid *thread_pid;
    struct task_struct *group_leader;
    struct thread_struct thread;
    unsigned long sas_ss_sp; /* the alternate signal stack */
    unsigned long sas_ss_size;
};

struct perf_event_attr {
    uint32_t type;
};

struct perf_event {
    struct perf_event_attr attr;
    struct perf_event *parent;
    uint64_t id;
};

struct bpf_perf_event_data_kern {
    struct perf_event *event;
};

#pragma clang attribute pop

/* The start of struct pt_regs, which is part of the kernel's ABI. The system's headers may be those
 * of another processor. */
#if COPY_IS_X86_64
struct saved_registers {
    uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    uint64_t call_number, pc, cs, flags, sp, ss;
};
enum { REGISTER_GOROUTINE = 15 }; /* in a copy_header */
#else
struct saved_registers {
    uint64_t general[31];
    uint64_t sp, pc, state;
};
enum { REGISTER_GOROUTINE = 28 };
#endif

/* struct bpf_perf_event_data */
struct overflow {
    struct saved_registers interrupted;
    uint64_t period;
};

enum { FIRST_PID_NAMESPACE = 0xeffffffc, MAX_PID_LEVEL = 32 };

/* `vector` is room to work in. */
static __always_inline uint64_t task_read_random(struct task_struct *task, uint64_t *vector)
{
    enum { AT_RANDOM = 25, SEARCHED_WORDS = 44 };
    struct mm_struct *memory = BPF_CORE_READ(task, mm);
    bpf_probe_read_kernel(vector, SEARCHED_WORDS * sizeof *vector, &memory->saved_auxv[0]);
    uint64_t address = 0;
    for (int i = 0; i < SEARCHED_WORDS && !address; i += 2)
        address = vector[i] == AT_RANDOM ? vector[i + 1] : 0;
    bpf_probe_read_user(vector, sizeof *vector, (const void *)address);
    return *vector;
}

/* `saved` is room to work in. */
static __always_inline void task_read_registers(struct task_struct *task,
                                                struct saved_registers *saved,
                                                struct copy_header *header)
{
    uint64_t *out = header->registers;
    bpf_probe_read_kernel(saved, sizeof *saved, (void *)bpf_task_pt_regs(task));
#if COPY_IS_X86_64
    enum { CS_OF_32_BITS = 0x23 };
    const uint64_t ordered[COPY_REGISTERS] = { saved->ax,  saved->bx,  saved->cx,  saved->dx,
                                               saved->si,  saved->di,  saved->bp,  saved->sp,
                                               saved->pc,  saved->r8,  saved->r9,  saved->r10,
                                               saved->r11, saved->r12, saved->r13, saved->r14,
                                               saved->r15 };
    __builtin_memcpy(out, ordered, sizeof ordered);
    header->has_registers = (uint16_t)saved->cs != CS_OF_32_BITS;
    header->thread_pointer = task->thread.fsbase;
#else
    enum { STATE_IS_32_BITS = 0x10 };
    __builtin_memcpy(out, saved, sizeof header->registers);
    header->has_registers = !(saved->state & STATE_IS_32_BITS);
    header->thread_pointer = task->thread.uw.tp_value;
#endif
    header->image = (struct copy_image){ task->mm->start_code, task->mm->start_stack,
                                         task_read_random(task, (uint64_t *)saved) };
    /* In exec the registers outlive the memory that they were of. */
    header->has_registers &= header->image.start_code != 0;
}

static __always_inline struct upid *id_at_level(struct pid *pid, unsigned level)
{
    return (void *)((char *)pid->numbers + level * bpf_core_type_size(struct upid));
}

/* The thread may be in a namespace below the tool's, which no helper of the kernel allows for. */
static __always_inline void task_read_ids(struct task_struct *task, uint32_t pid_namespace,
                                          struct copy_header *header)
{
    uint64_t ids = pid_namespace == FIRST_PID_NAMESPACE ? bpf_get_current_pid_tgid() : 0;
    header->pid = (uint32_t)(ids >> 32);
    header->tid = (uint32_t)ids;
    for (unsigned level = 1; pid_namespace != FIRST_PID_NAMESPACE && level <= MAX_PID_LEVEL;
         level++) {
        struct upid *own = id_at_level(task->thread_pid, level);
        if (BPF_CORE_READ(own, ns, ns.inum) == pid_namespace) {
            struct upid *leader = id_at_level(task->group_leader->thread_pid, level);
            header->tid = BPF_CORE_READ(own, nr);
            header->pid = BPF_CORE_READ(leader, nr);
            break;
        }
    }
}

static __always_inline uint64_t overflow_event(struct overflow *overflow)
{
    struct bpf_perf_event_data_kern *kernels = (void *)overflow;
    struct perf_event *event = BPF_CORE_READ(kernels, event);
    struct perf_event *parent = BPF_CORE_READ(event, parent);
    event = parent ? parent : event;
    return BPF_CORE_READ(event, id);
}

static __always_inline bool overflow_is_of_breakpoint(struct overflow *overflow)
{
    enum { PERF_TYPE_BREAKPOINT = 5 };
    struct bpf_perf_event_data_kern *kernels = (void *)overflow;
    return BPF_CORE_READ(kernels, event, attr.type) == PERF_TYPE_BREAKPOINT;
}

#endif
