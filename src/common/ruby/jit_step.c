#include "common/ruby/jit_step.h"

#include "common/base/architecture.h"
#include "common/unwind/step.h"

/* YJIT's code has one native frame however many methods deep it goes. The frame holds three saved
 * registers, and for a moment some values around a call: none of them a return address. */
enum { MAX_FRAME_WORDS = 16, STACK_ALIGNMENT = 16 };

enum unwind_result ruby_jit_step(const struct ruby_target *target, const struct unwinder *unwinder,
                                 struct stack_window *stack, struct unwind_frame *frame)
{
    if (!RUNS_ON_X86_64)
        return UNWIND_FAILED;
    for (uintptr_t slot = frame->sp; slot < frame->sp + (uintptr_t)MAX_FRAME_WORDS * WORD_BYTES;
         slot += WORD_BYTES) {
        uintptr_t pc;
        if ((slot + WORD_BYTES) % STACK_ALIGNMENT != 0)
            continue;
        if (!window_read_word(stack, slot, &pc))
            break;
        if (!ruby_span_holds(target->module, pc) || !step_can_return_to(unwinder, stack, pc))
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
