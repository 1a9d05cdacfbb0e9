#include "agent/guest/seccomp_filter.h"

#include "agent/runtime/memory.h"

struct machine {
    uint32_t accumulator;
    uint32_t index;
    uint32_t scratch[BPF_MEMWORDS];
};

static uint32_t load(const struct machine *machine, struct sock_filter step,
                     const struct seccomp_data *call)
{
    uint32_t word = 0;
    switch (BPF_MODE(step.code)) {
    case BPF_ABS:
        if (step.k <= sizeof *call - sizeof word)
            memcpy(&word, (const char *)call + step.k, sizeof word);
        return word;
    case BPF_MEM:
        return machine->scratch[step.k % BPF_MEMWORDS];
    case BPF_LEN:
        return sizeof *call;
    default:
        return step.k;
    }
}

static uint32_t compute(unsigned operation, uint32_t left, uint32_t right)
{
    switch (operation) {
    case BPF_ADD:
        return left + right;
    case BPF_SUB:
        return left - right;
    case BPF_MUL:
        return left * right;
    case BPF_DIV:
        return right ? left / right : 0;
    case BPF_OR:
        return left | right;
    case BPF_AND:
        return left & right;
    case BPF_XOR:
        return left ^ right;
    case BPF_LSH:
        return left << right % 32;
    case BPF_RSH:
        return left >> right % 32;
    default:
        return -left;
    }
}

static uint32_t jump_length(struct sock_filter step, uint32_t left, uint32_t right)
{
    switch (BPF_OP(step.code)) {
    case BPF_JEQ:
        return left == right ? step.jt : step.jf;
    case BPF_JGT:
        return left > right ? step.jt : step.jf;
    case BPF_JGE:
        return left >= right ? step.jt : step.jf;
    case BPF_JSET:
        return left & right ? step.jt : step.jf;
    default:
        return step.k;
    }
}

uint32_t seccomp_filter_run(const struct sock_fprog *filter, const struct seccomp_data *call)
{
    struct machine machine = { 0 };
    struct probing_window memory;
    memory_open_window(&memory, 0, 0);
    struct sock_filter step;
    for (size_t at = 0;
         at < filter->len &&
         window_read(&memory.window, (uintptr_t)&filter->filter[at], &step, sizeof step);
         at++) {
        uint32_t operand = BPF_SRC(step.code) == BPF_X ? machine.index : step.k;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD:
            machine.accumulator = load(&machine, step, call);
            break;
        case BPF_LDX:
            machine.index = load(&machine, step, call);
            break;
        case BPF_ST:
            machine.scratch[step.k % BPF_MEMWORDS] = machine.accumulator;
            break;
        case BPF_STX:
            machine.scratch[step.k % BPF_MEMWORDS] = machine.index;
            break;
        case BPF_ALU:
            machine.accumulator = compute(BPF_OP(step.code), machine.accumulator, operand);
            break;
        case BPF_JMP:
            at += jump_length(step, machine.accumulator, operand);
            break;
        case BPF_RET:
            return (BPF_RVAL(step.code) == BPF_A ? machine.accumulator : step.k) &
                   SECCOMP_RET_ACTION_FULL;
        default:
            if (BPF_MISCOP(step.code) == BPF_TAX)
                machine.index = machine.accumulator;
            else
                machine.accumulator = machine.index;
        }
    }
    return SECCOMP_RET_ALLOW;
}
