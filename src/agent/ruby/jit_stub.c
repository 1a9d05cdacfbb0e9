/* These records are Rust's, and no JIT need be on when the layout is checked. So each one is
 * checked as it is read: it must name this very method, and the start of an instruction in it. */
#include "agent/ruby/jit_stub.h"

#include "agent/ruby/vm.h"

uintptr_t ruby_jit_stub_pc(enum ruby_care care, const struct ruby_bytecode *bytecode,
                           uintptr_t branch)
{
    struct ruby_jit_branch record;
    struct ruby_jit_target target;
    /* One with two targets is the program's own branch, and they are where it goes next. */
    if (!ruby_layout->jit_stub_index || !ruby_read(care, branch, &record, sizeof record) ||
        record.targets[1] || !ruby_read(care, record.targets[0], &target, sizeof target) ||
        target.is_compiled)
        return 0;
    struct ruby_iseq iseq;
    uint16_t index;
    if (!ruby_iseq_read(care, ruby_read_word(care, target.stub), &iseq) ||
        iseq.bytecode.start != bytecode->start ||
        !ruby_read(care, target.stub + ruby_layout->jit_stub_index, &index, sizeof index) ||
        index >= bytecode->word_count)
        return 0;
    /* Bytecode is threaded: an instruction starts with the address of its implementation. */
    uintptr_t pc = bytecode->start + index * sizeof pc;
    return ruby_vm_holds_address(ruby_read_word(care, pc)) ? pc : 0;
}
