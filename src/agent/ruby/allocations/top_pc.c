#include "agent/ruby/allocations/top_pc.h"

#include "agent/ruby/vm.h"
#include "common/ruby/iseq.h"

/* Each ends with one of the simple instructions that make objects, its operand, and `leave`. */
static const char *const examples[] = {
    "''", "[1]", "{1 => 1}", "[self]", "self + self", "self - self", "self * self",
};

enum { LAST_WORDS = 3 };

/* Bytecode is threaded: an instruction starts with the address of its implementation. */
static uintptr_t simple_instructions[COUNT_OF(examples)];

static bool is_pc_moved_for_hook(void)
{
    return ruby_vm.target.layout.major == 3 && ruby_vm.target.layout.minor < 3;
}

static uintptr_t last_instruction_of(const char *source)
{
    ruby_value text = ruby_api.rb_str_new_cstr(source);
    volatile ruby_value wrapper =
        ruby_api.rb_funcallv(ruby_api.rb_path2class("RubyVM::InstructionSequence"),
                             ruby_api.rb_intern("compile"), 1, &text);
    struct ruby_iseq iseq;
    if (!ruby_iseq_read(&ruby_vm.target, &ruby_probed_memory,
                        ((const struct ruby_object *)wrapper)->fields[2], &iseq) ||
        iseq.bytecode.word_count < LAST_WORDS)
        return 0;
    return ((const uintptr_t *)iseq.bytecode.start)[iseq.bytecode.word_count - LAST_WORDS];
}

void top_pc_prepare(void)
{
    for (size_t i = 0; is_pc_moved_for_hook() && i < COUNT_OF(examples); i++)
        simple_instructions[i] = last_instruction_of(examples[i]);
}

uintptr_t top_pc_correct(struct stack_window *memory, const struct ruby_frame *frame)
{
    struct ruby_iseq iseq;
    if (!is_pc_moved_for_hook() || !ruby_iseq_read(&ruby_vm.target, memory, frame->iseq, &iseq))
        return frame->pc;
    uintptr_t own_pc = frame->pc - sizeof own_pc;
    if (!ruby_bytecode_holds(&iseq.bytecode, own_pc) ||
        !ruby_bytecode_holds(&iseq.bytecode, frame->pc))
        return own_pc;
    for (size_t i = 0; i < COUNT_OF(simple_instructions); i++) {
        if (*(const uintptr_t *)own_pc == simple_instructions[i])
            return frame->pc;
    }
    return own_pc;
}
