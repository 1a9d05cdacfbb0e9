#include "agent/ruby/jit_step.h"

#include "agent/ruby/api.h"
#include "agent/ruby/vm.h"
#include "common/base/architecture.h"
#include "common/unwind/step.h"

/* YJIT's code has one native frame however many methods deep it goes. The frame holds three saved
 * registers, and for a moment some values around a call: none of them a return address. */
enum { MAX_FRAME_WORDS = 16, STACK_ALIGNMENT = 16 };

static bool is_under_zjit(void)
{
    return ruby_api.rb_zjit_entry && *ruby_api.rb_zjit_entry;
}

enum unwind_result ruby_jit_step(const struct unwinder *unwinder, struct stack_window *stack,
                                 struct unwind_frame *frame)
{
    if (!RUNS_ON_X86_64 || ruby_vm.state == RUBY_VM_ABSENT)
        return UNWIND_FAILED;
    /* ZJIT's frames vary in size, and only at their edges is the return address near. */
    size_t words = !is_under_zjit() ? MAX_FRAME_WORDS : frame->is_interrupted ? 2 : 0;
    for (uintptr_t slot = frame->sp; slot < frame->sp + words * WORD_BYTES; slot += WORD_BYTES) {
        uintptr_t pc;
        if ((slot + WORD_BYTES) % STACK_ALIGNMENT != 0)
            continue;
        if (!window_read_word(stack, slot, &pc))
            break;
        if (!ruby_vm_holds_address(pc) || !step_can_return_to(unwinder, stack, pc))
            continue;
        /* With --yjit-perf the frame has a frame pointer too. */
        uintptr_t record = slot - WORD_BYTES;
        if (unwind_frame_has(frame, UNWIND_FP) && frame->registers[UNWIND_FP] == record &&
            !window_read_word(stack, record, &frame->registers[UNWIND_FP]))
            break;
        frame->known &= REGISTER_BIT(UNWIND_FP);
        frame->pc = pc;
        frame->sp = slot + WORD_BYTES;
        frame->is_interrupted = false;
        return UNWIND_STEPPED;
    }
    return UNWIND_FAILED;
}
