#include "common/unwind/footprint.h"

#include "common/unwind/lookup.h"
#include "common/unwind/step.h"

static bool add_word(struct footprint *footprint, const struct stack_window *stack, uintptr_t sp,
                     uintptr_t address)
{
    uintptr_t distance = (address - sp) / WORD_BYTES;
    if (footprint->count == FOOTPRINT_MAX_WORDS || distance > UINT16_MAX ||
        (address - sp) % WORD_BYTES != 0 || !window_holds(stack, address, WORD_BYTES))
        return false;
    footprint->words[footprint->count++] = (uint16_t)distance;
    return true;
}

bool footprint_take(const struct unwinder *unwinder, struct stack_window *stack,
                    const struct unwind_frame *start, struct footprint *footprint)
{
    if (start->is_interrupted || !unwind_frame_has(start, UNWIND_FP))
        return false;
    struct unwind_frame frame = *start;
    /* Most code keeps any old value in fp, so a saved one counts only once a rule builds on it. */
    uintptr_t fp_address = 0;
    footprint->count = 0;
    footprint->needs_fp = false;
    for (;;) {
        const struct unwind_module *module = unwinder->find_module(unwinder->context, frame.pc - 1);
        unwind_rule rule = module ? rule_find(unwinder->cache, module, stack, frame.pc, false, NULL)
                                  : RULE_UNKNOWN;
        if (rule_kind_of(rule) != RULE_PLAIN)
            return rule_kind_of(rule) == RULE_ROOT;
        bool is_from_fp = rule & RULE_FROM_FP;
        uintptr_t return_address = (is_from_fp ? frame.registers[UNWIND_FP] : frame.sp) +
                                   (uintptr_t)rule_return_offset(rule);
        footprint->needs_fp |= is_from_fp && !fp_address;
        if ((is_from_fp && fp_address && !add_word(footprint, stack, start->sp, fp_address)) ||
            !add_word(footprint, stack, start->sp, return_address))
            return false;
        if (rule_fp_distance(rule) != 0)
            fp_address = return_address + (uintptr_t)rule_fp_distance(rule);
        enum unwind_result result = step_by_rule(unwinder, stack, module, rule, NULL, &frame);
        if (result != UNWIND_STEPPED)
            return result == UNWIND_AT_ROOT;
    }
}
