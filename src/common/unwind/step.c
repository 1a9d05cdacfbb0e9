#include "common/unwind/step.h"

bool step_can_return_to(const struct unwinder *unwinder, struct stack_window *stack,
                        uintptr_t address)
{
    const struct unwind_module *module = unwinder->find_module(unwinder->context, address - 1);
    if (!module && window_holds(stack, address, 1))
        return false;
    frame_word word = word_of_frame(module, address, false);
    uint64_t key = frame_payload(word) | KEY_CALL_SITE;
    uint64_t cached_kind;
    if (cache_get(unwinder->cache, address, key, &cached_kind) &&
        cached_kind == frame_kind_of(word))
        return true;
    enum call_site site = machine_call_before(stack, address);
    if (site == CALL_SITE_UNREADABLE && unwinder->is_code &&
        unwinder->is_code(unwinder->context, address))
        return true;
    if (site != CALL_SITE_FOUND && site != CALL_SITE_GOEXIT &&
        !machine_is_signal_return(stack, address, false))
        return false;
    cache_put(unwinder->cache, address, key, frame_kind_of(word));
    return true;
}

/* An interpreter made at run time, as HotSpot's is, pushes a return address and jumps. Such an
 * address is believed when a rising chain of frame records, all of which return into the same body
 * of generated code, leads from it to a real call. */
static bool chain_vouches_for(const struct unwinder *unwinder, struct stack_window *stack,
                              uintptr_t address, uintptr_t fp)
{
    enum { MAX_LINKS = 256, CODE_SPAN_BYTES = 256 << 20 };
    uint8_t code;
    if (unwinder->find_module(unwinder->context, address - 1) || window_holds(stack, address, 1) ||
        !(unwinder->is_code ? unwinder->is_code(unwinder->context, address)
                            : window_read(stack, address, &code, sizeof code)))
        return false;
    for (size_t link = 0; link < MAX_LINKS; link++) {
        uintptr_t next;
        uintptr_t pc;
        if (!window_read_word(stack, fp, &next) || !window_read_word(stack, fp + WORD_BYTES, &pc))
            return false;
        pc = machine_strip_signature(pc);
        if (pc - address + CODE_SPAN_BYTES > 2 * (uintptr_t)CODE_SPAN_BYTES ||
            unwinder->find_module(unwinder->context, pc - 1))
            return false;
        if (step_can_return_to(unwinder, stack, pc))
            return true;
        if (next <= fp)
            return false;
        fp = next;
    }
    return false;
}

bool step_can_return_with(const struct unwinder *unwinder, struct stack_window *stack,
                          uintptr_t address, uintptr_t fp)
{
    if (step_can_return_to(unwinder, stack, address))
        return true;
    if (!chain_vouches_for(unwinder, stack, address, fp))
        return false;
    frame_word word = word_of_frame(NULL, address, false);
    cache_put(unwinder->cache, address, frame_payload(word) | KEY_CALL_SITE, FRAME_GENERATED);
    return true;
}

/* Tables go on saying that a register is saved after it has been popped. A copy of the stack lacks
 * that slot, and the register itself is then right. */
static void restore(struct stack_window *stack, struct unwind_frame *frame, unsigned number,
                    uintptr_t slot)
{
    if (slot < frame->sp && !window_holds(stack, slot, sizeof slot))
        return;
    uintptr_t value;
    if (window_read_word(stack, slot, &value))
        unwind_frame_set(frame, number, value);
    else
        frame->known &= ~REGISTER_BIT(number);
}

static void restore_saves(struct stack_window *stack, struct unwind_frame *frame,
                          unwind_saves saves, uintptr_t origin)
{
    for (uint32_t left = MACHINE_SAVED_MASK; saves; left &= left - 1, saves >>= SAVE_BITS) {
        unsigned number = (unsigned)__builtin_ctz(left);
        int64_t words = (int64_t)(saves << (64 - SAVE_BITS)) >> (64 - SAVE_BITS);
        if (words == SAVE_LOST)
            frame->known &= ~REGISTER_BIT(number);
        else if (words != 0)
            restore(stack, frame, number, origin + (uintptr_t)(words * WORD_BYTES));
    }
}

/* A caller's frame lies above its callee's, unless the callee moved to another stack. */
static bool is_progress(const struct unwinder *unwinder, struct stack_window *stack,
                        const struct unwind_frame *frame, uintptr_t pc, uintptr_t sp)
{
    if (sp == frame->sp)
        return frame->is_interrupted;
    return sp > frame->sp || step_can_return_to(unwinder, stack, pc);
}

static enum unwind_result arrive(struct unwind_frame *frame, uintptr_t pc, uintptr_t sp)
{
    frame->pc = pc;
    frame->sp = sp;
    /* Scratch registers stay known. Tables use one only where the callee leaves it alone, as
     * OpenSSL's assembly does with its CFA. */
    frame->known &= ~REGISTER_BIT(UNWIND_RETURN);
    frame->is_interrupted = false;
    return UNWIND_STEPPED;
}

/* 0 when it is not known. */
static uintptr_t caller_fp(struct stack_window *stack, unwind_rule rule, uintptr_t origin,
                           const struct unwind_frame *frame)
{
    uintptr_t fp = 0;
    if (rule_fp_distance(rule) == 0)
        cfi_register(frame, UNWIND_FP, &fp);
    else if (!window_read_word(stack, origin + (uintptr_t)rule_fp_distance(rule), &fp))
        return 0;
    return fp;
}

static enum unwind_result step_by_offsets(const struct unwinder *unwinder,
                                          struct stack_window *stack, unwind_rule rule,
                                          const unwind_saves *saves, struct unwind_frame *frame)
{
    enum rule_kind kind = rule_kind_of(rule);
    bool is_scanned = kind == RULE_SCANNED || kind == RULE_SCANNED_IN_LINK;
    bool is_in_link = kind == RULE_IN_LINK || kind == RULE_SCANNED_IN_LINK;
    uintptr_t base;
    if (!cfi_register(frame, rule & RULE_FROM_FP ? UNWIND_FP : UNWIND_SP, &base))
        return UNWIND_FAILED;
    uintptr_t origin = base + (uintptr_t)rule_return_offset(rule);
    uintptr_t sp = base + (uintptr_t)rule_cfa_offset(rule);
    uintptr_t pc;
    if (is_in_link ? !cfi_register(frame, UNWIND_RETURN, &pc)
                   : !window_read_word(stack, origin, &pc))
        return UNWIND_FAILED;
    pc = machine_strip_signature(pc);
    if (pc == 0)
        return sp < frame->sp || is_scanned ? UNWIND_FAILED : UNWIND_AT_ROOT;
    if (!is_progress(unwinder, stack, frame, pc, sp) ||
        (is_scanned &&
         !step_can_return_with(unwinder, stack, pc, caller_fp(stack, rule, origin, frame))))
        return UNWIND_FAILED;
    if (rule_fp_distance(rule) != 0)
        restore(stack, frame, UNWIND_FP, origin + (uintptr_t)rule_fp_distance(rule));
    if ((rule & RULE_HAS_SAVES) && saves)
        restore_saves(stack, frame, *saves, origin);
    else if (rule & RULE_HAS_SAVES)
        frame->known &= ~MACHINE_SAVED_MASK;
    return arrive(frame, pc, sp);
}

struct row_step {
    const struct unwind_module *module;
    struct stack_window *stack;
    const struct unwind_frame *frame;
    struct cfi_entry entry;
    struct cfi_row row;
    uintptr_t cfa;
};

static bool evaluate(const struct row_step *step, int32_t expression, const uintptr_t *cfa,
                     uintptr_t *result)
{
    return cfi_evaluate(cfi_expression(step->module, &step->entry, expression), step->stack,
                        step->frame, cfa, result);
}

static bool find_cfa(struct row_step *step)
{
    if (step->row.cfa_is_expression)
        return evaluate(step, step->row.cfa_expression, NULL, &step->cfa);
    if (!cfi_register(step->frame, step->row.cfa_register, &step->cfa))
        return false;
    step->cfa += (uintptr_t)step->row.cfa_offset;
    return true;
}

static bool find_column(const struct row_step *step, unsigned column, uintptr_t *result)
{
    int32_t value = step->row.values[column];
    uintptr_t slot = step->cfa + (uintptr_t)value;
    switch (step->row.places[column]) {
    case CFI_UNCHANGED:
        return cfi_register(step->frame, column, result);
    case CFI_IN_REGISTER:
        return cfi_register(step->frame, (uint64_t)value, result);
    case CFI_IS_OFFSET:
        *result = slot;
        return true;
    case CFI_IS_EXPRESSION:
        return evaluate(step, value, &step->cfa, result);
    case CFI_AT_EXPRESSION:
        return evaluate(step, value, &step->cfa, &slot) &&
               window_read_word(step->stack, slot, result);
    case CFI_AT_OFFSET:
        return window_read_word(step->stack, slot, result) ||
               (slot < step->frame->sp && column != step->entry.return_column &&
                cfi_register(step->frame, column, result));
    default:
        return false;
    }
}

/* Apart, so that its room on the stack is not taken while the row is being found. */
__attribute__((noinline)) static void restore_columns(const struct row_step *step,
                                                      struct unwind_frame *frame)
{
    uintptr_t values[MACHINE_COLUMN_COUNT] = { 0 };
    uint32_t known = 0;
    for (unsigned column = 0; column < MACHINE_COLUMN_COUNT; column++) {
        bool is_wanted = step->entry.is_signal_frame || column != UNWIND_RETURN;
        if (is_wanted && find_column(step, column, &values[column]))
            known |= REGISTER_BIT(column);
    }
    memcpy(frame->registers, values, sizeof values);
    frame->known = known;
}

__attribute__((noinline)) static enum unwind_result step_by_row(const struct unwinder *unwinder,
                                                                struct stack_window *stack,
                                                                const struct unwind_module *module,
                                                                struct unwind_frame *frame)
{
    struct row_step step = { .module = module, .stack = stack, .frame = frame };
    uintptr_t address = frame->pc - !frame->is_interrupted - module->bias;
    uintptr_t pc;
    if (!cfi_find_entry(module, address, &step.entry) ||
        !cfi_find_row(module, &step.entry, address, &step.row) || !find_cfa(&step) ||
        !find_column(&step, step.entry.return_column, &pc))
        return UNWIND_FAILED;
    uintptr_t sp = step.cfa;
    if (step.row.places[UNWIND_SP] != CFI_UNCHANGED && !find_column(&step, UNWIND_SP, &sp))
        return UNWIND_FAILED;
    pc = machine_strip_signature(pc);
    if (pc == 0)
        return UNWIND_AT_ROOT;
    if (pc == frame->pc && step.row.places[step.entry.return_column] == CFI_UNCHANGED)
        return UNWIND_FAILED;
    if (!step.entry.is_signal_frame && !is_progress(unwinder, stack, frame, pc, sp))
        return UNWIND_FAILED;
    restore_columns(&step, frame);
    frame->pc = pc;
    frame->sp = sp;
    frame->is_interrupted = step.entry.is_signal_frame;
    return UNWIND_STEPPED;
}

enum unwind_result step_by_rule(const struct unwinder *unwinder, struct stack_window *stack,
                                const struct unwind_module *module, unwind_rule rule,
                                const unwind_saves *saves, struct unwind_frame *frame)
{
    switch (rule_kind_of(rule)) {
    case RULE_ROOT:
        return UNWIND_AT_ROOT;
    case RULE_SIGNAL:
        return machine_leave_signal(stack, frame) ? UNWIND_STEPPED : UNWIND_FAILED;
    case RULE_COMPLEX:
        return step_by_row(unwinder, stack, module, frame);
    case RULE_UNKNOWN:
        return UNWIND_FAILED;
    default:
        return step_by_offsets(unwinder, stack, rule, saves, frame);
    }
}
