/* These records are Rust's, and no JIT need be on when the layout is checked. So each one is
 * checked as it is read: it must name this very method, and the start of an instruction in it. */
#include "common/ruby/jit_stub.h"

uintptr_t ruby_jit_stub_pc(const struct ruby_target *target, struct stack_window *memory,
                           const struct ruby_bytecode *bytecode, uintptr_t branch)
{
    struct ruby_jit_branch record;
    struct ruby_jit_target destination;
    /* One with two targets is the program's own branch, and they are where it goes next. */
    if (!target->layout.jit_stub_index || !window_read(memory, branch, &record, sizeof record) ||
        record.targets[1] ||
        !window_read(memory, record.targets[0], &destination, sizeof destination) ||
        destination.is_compiled)
        return 0;
    struct ruby_iseq iseq;
    uint16_t index;
    if (!ruby_iseq_read(target, memory, ruby_read_word(memory, destination.stub), &iseq) ||
        iseq.bytecode.start != bytecode->start ||
        !window_read(memory, destination.stub + target->layout.jit_stub_index, &index,
                     sizeof index) ||
        index >= bytecode->word_count)
        return 0;
    /* Bytecode is threaded: an instruction starts with the address of its implementation. */
    uintptr_t pc = bytecode->start + index * sizeof pc;
    return ruby_span_holds(target->module, ruby_read_word(memory, pc)) ? pc : 0;
}
