/* The order in which the ways of leaving a frame are tried, and those that need no tables. */
#include <elf.h>

#include "common/unwind/link.h"
#include "common/unwind/lookup.h"
#include "common/unwind/restore.h"
#include "common/unwind/scan.h"
#include "common/unwind/step.h"

/* How far above sp a frame pointer is believed, and how many arguments a process may have. */
enum { MAX_FRAME_BYTES = 1 << 20, MAX_ARGUMENTS = 1 << 20 };

/* Whether pointers, such as the environment's, and then the auxiliary vector start at `address`. */
static bool leads_to_auxiliary_vector(struct stack_window *stack, uintptr_t address)
{
    enum { MAX_VARIABLES = 4096, FIRST_ENTRIES = 8 };
    uintptr_t word = 0;
    for (size_t i = 0; i < MAX_VARIABLES; i++, address += WORD_BYTES) {
        if (!window_read_word(stack, address, &word))
            return false;
        if (word != 0 && word < MACHINE_PAGE_BYTES)
            break;
    }
    for (size_t i = 0; i < FIRST_ENTRIES; i++, address += 2 * WORD_BYTES) {
        if (!window_read_word(stack, address, &word) || word == AT_NULL || word > UINT8_MAX)
            return false;
        if (word == AT_PAGESZ)
            return window_read_word(stack, address + WORD_BYTES, &word) &&
                   word >= MACHINE_PAGE_BYTES && (word & (word - 1)) == 0;
    }
    return false;
}

/* Whether what the kernel gives a new program, from argc on, is at `address`. */
static bool holds_arguments(struct stack_window *stack, uintptr_t address)
{
    uintptr_t count;
    uintptr_t first;
    uintptr_t closing;
    if (!window_read_word(stack, address, &count) || count == 0 || count > MAX_ARGUMENTS)
        return false;
    uintptr_t end = address + (count + 1) * WORD_BYTES;
    return window_read_word(stack, address + WORD_BYTES, &first) && first > end &&
           first - end < (uintptr_t)MAX_ARGUMENTS * WORD_BYTES &&
           window_read_word(stack, end, &closing) && closing == 0 &&
           leads_to_auxiliary_vector(stack, end);
}

/* The entry points of dynamic loaders and of some C libraries have no tables. Their frame is the
 * one that lies right under the arguments, give or take a few words. */
static bool is_process_entry(struct stack_window *stack, const struct unwind_frame *frame)
{
    enum { MOST_PUSHED_WORDS = 4 };
    for (size_t pushed = 0; pushed <= MOST_PUSHED_WORDS; pushed++) {
        if (holds_arguments(stack, frame->sp + pushed * WORD_BYTES))
            return true;
    }
    return false;
}

/* Where the return address has a register, a frame record may lie anywhere in its frame, and so
 * does not give the caller's sp. The caller's own record does, by the caller's rule. */
static bool find_caller_sp(const struct unwinder *unwinder, struct stack_window *stack,
                           uintptr_t pc, uintptr_t fp, uintptr_t *sp)
{
    const struct unwind_module *module = unwinder->find_module(unwinder->context, pc - 1);
    if (!module)
        return true;
    unwind_rule rule = rule_find(unwinder->cache, module, stack, pc, false, NULL);
    enum rule_kind kind = rule_kind_of(rule);
    if ((kind != RULE_PLAIN && kind != RULE_SCANNED) || (rule & RULE_FROM_FP))
        return kind != RULE_COMPLEX;
    uintptr_t found = fp - (uintptr_t)(rule_return_offset(rule) + rule_fp_distance(rule));
    if (rule_fp_distance(rule) == 0 || found < *sp)
        return false;
    *sp = found;
    return true;
}

/* The record may lie at most `reach` bytes above sp. */
static enum unwind_result step_by_record(const struct unwinder *unwinder,
                                         struct stack_window *stack, uintptr_t reach,
                                         struct unwind_frame *frame)
{
    uintptr_t record;
    uintptr_t fp;
    uintptr_t pc;
    if (!cfi_register(frame, UNWIND_FP, &record) || record % WORD_BYTES != 0 ||
        record - frame->sp > reach || !window_read_word(stack, record, &fp) ||
        !window_read_word(stack, record + WORD_BYTES, &pc))
        return UNWIND_FAILED;
    pc = machine_strip_signature(pc);
    uintptr_t sp = record + 2 * WORD_BYTES;
    if (!step_can_return_with(unwinder, stack, pc, fp) ||
        (MACHINE_HAS_LINK_REGISTER && !find_caller_sp(unwinder, stack, pc, fp, &sp)))
        return UNWIND_FAILED;
    frame->pc = pc;
    frame->sp = sp;
    frame->is_interrupted = false;
    frame->known = 0;
    unwind_frame_set(frame, UNWIND_FP, fp);
    return UNWIND_STEPPED;
}

static enum unwind_result step_by_frame_pointer(const struct unwinder *unwinder,
                                                struct stack_window *stack,
                                                struct unwind_frame *frame)
{
    return step_by_record(unwinder, stack, MAX_FRAME_BYTES, frame);
}

/* Goes on from where the function gets its sp back. `module` may be NULL. */
__attribute__((always_inline)) static inline enum unwind_result
step_by_restore(const struct unwinder *unwinder, struct stack_window *stack,
                const struct unwind_module *module, unwind_rule rule, struct unwind_frame *frame)
{
    /* A copy of the whole frame would take too much of the stack. */
    const uintptr_t pc = frame->pc;
    const uintptr_t sp = frame->sp;
    const uint32_t known = frame->known;
    const bool is_interrupted = frame->is_interrupted;
    if (!restore_sp(stack, rule, frame))
        return UNWIND_FAILED;
    unwind_saves saves = 0;
    rule = module ? rule_find(unwinder->cache, module, stack, frame->pc, true, &saves)
                  : scan_far_for_rule(stack, frame->pc, true, &saves);
    if (step_by_rule(unwinder, stack, module, rule, &saves, frame) == UNWIND_STEPPED)
        return UNWIND_STEPPED;
    frame->pc = pc;
    frame->sp = sp;
    frame->known = known;
    frame->is_interrupted = is_interrupted;
    return UNWIND_FAILED;
}

static bool step_by_far_scan(const struct unwinder *unwinder, struct stack_window *stack,
                             struct unwind_frame *frame)
{
    unwind_saves saves = 0;
    unwind_rule rule = scan_far_for_rule(stack, frame->pc, frame->is_interrupted, &saves);
    if (restore_way_of(rule) != RESTORE_NONE)
        return step_by_restore(unwinder, stack, NULL, rule, frame) == UNWIND_STEPPED;
    return step_by_rule(unwinder, stack, NULL, rule, &saves, frame) == UNWIND_STEPPED;
}

/* From outside, the last samples are walked when the process has ended and its generated code is
 * gone. A rule that was found at the address earlier is then all there is. */
static void keep_rule(const struct unwinder *unwinder, uintptr_t pc, uint64_t key, unwind_rule rule)
{
    unwind_rule kept;
    if (unwinder->is_code && rule != RULE_UNKNOWN && !(rule & RULE_HAS_SAVES) &&
        !cache_get(unwinder->cache, pc, key | KEY_KEPT_RULE, &kept))
        cache_put(unwinder->cache, pc, key | KEY_KEPT_RULE, rule);
}

static enum unwind_result step_by_kept_rule(const struct unwinder *unwinder,
                                            struct stack_window *stack, uint64_t key,
                                            struct unwind_frame *frame)
{
    unwind_rule rule;
    uint8_t code;
    if (!unwinder->is_code || window_read(stack, frame->pc, &code, sizeof code) ||
        !cache_get(unwinder->cache, frame->pc, key | KEY_KEPT_RULE, &rule))
        return UNWIND_FAILED;
    return step_by_rule(unwinder, stack, NULL, rule, &(unwind_saves){ 0 }, frame);
}

/* Generated code may be replaced at any time, so its rules are not trusted later. What is kept is
 * that an address is best left by its frame pointer, for that step checks itself. */
static enum unwind_result step_by_scan(const struct unwinder *unwinder, struct stack_window *stack,
                                       struct unwind_frame *frame)
{
    uint64_t key = key_of_frame(NULL, frame->pc, frame->is_interrupted);
    unwind_rule rule;
    bool is_marked = cache_get(unwinder->cache, frame->pc, key, &rule);
    if (is_marked && step_by_frame_pointer(unwinder, stack, frame) == UNWIND_STEPPED)
        return UNWIND_STEPPED;
    unwind_saves saves = 0;
    rule = scan_for_rule(stack, frame->pc, frame->is_interrupted, true, &saves);
    if (rule == RULE_UNKNOWN && step_by_far_scan(unwinder, stack, frame))
        return UNWIND_STEPPED;
    bool is_framed = (rule & RULE_FROM_FP) && !(rule & RULE_HAS_SAVES);
    if (!is_marked && (is_framed || rule == RULE_UNKNOWN))
        cache_put(unwinder->cache, frame->pc, key, RULE_UNKNOWN);
    keep_rule(unwinder, frame->pc, key, rule);
    if (step_by_rule(unwinder, stack, NULL, rule, &saves, frame) == UNWIND_STEPPED ||
        (!is_marked && step_by_frame_pointer(unwinder, stack, frame) == UNWIND_STEPPED))
        return UNWIND_STEPPED;
    return step_by_kept_rule(unwinder, stack, key, frame);
}

/* For a blocked thread the kernel tells only pc and sp. The function's code then tells how far
 * above sp its frame pointer is. */
static enum unwind_result step_without_fp(const struct unwinder *unwinder,
                                          struct stack_window *stack,
                                          const struct unwind_module *module, unwind_rule rule,
                                          const unwind_saves *saves, struct unwind_frame *frame)
{
    struct cfi_entry entry;
    intptr_t distance;
    if (!cfi_find_entry(module, frame->pc - !frame->is_interrupted - module->bias, &entry) ||
        !scan_for_fp(stack, entry.start + module->bias, frame->pc, &distance))
        return UNWIND_FAILED;
    unwind_frame_set(frame, UNWIND_FP, frame->sp + (uintptr_t)distance);
    enum unwind_result result =
        step_by_rule(unwinder, stack, module, rule_as_scanned(rule), saves, frame);
    if (result != UNWIND_STEPPED)
        frame->known &= ~REGISTER_BIT(UNWIND_FP);
    return result;
}

static enum unwind_result step_without_link(const struct unwinder *unwinder,
                                            struct stack_window *stack,
                                            const struct unwind_module *module, unwind_rule rule,
                                            const unwind_saves *saves, struct unwind_frame *frame)
{
    uintptr_t link =
        link_find(unwinder, stack, frame->pc, frame->sp + (uintptr_t)rule_cfa_offset(rule));
    if (!link)
        return UNWIND_FAILED;
    unwind_frame_set(frame, UNWIND_RETURN, link);
    return step_by_rule(unwinder, stack, module, rule, saves, frame);
}

static enum unwind_result step_in_generated(const struct unwinder *unwinder,
                                            struct stack_window *stack, struct unwind_frame *frame,
                                            unwind_rule *rule)
{
    if (unwinder->step_generated) {
        enum unwind_result result = unwinder->step_generated(unwinder, stack, frame);
        if (result != UNWIND_FAILED)
            return result;
    }
    if (machine_is_signal_return(stack, frame->pc, frame->is_interrupted)) {
        *rule = RULE_SIGNAL | (frame->is_interrupted ? 0 : RULE_NOT_CALLED);
        return step_by_rule(unwinder, stack, NULL, *rule, NULL, frame);
    }
    if (!frame->is_interrupted && !step_can_return_to(unwinder, stack, frame->pc))
        return UNWIND_FAILED;
    return step_by_scan(unwinder, stack, frame);
}

/* Whether a scanned rule failed only for want of memory. It may then well be right, and the frame
 * pointer an outer frame's. */
static bool is_out_of_reach(struct stack_window *stack, unwind_rule rule,
                            const struct unwind_frame *frame)
{
    uintptr_t word;
    return rule_kind_of(rule) == RULE_SCANNED && !(rule & RULE_FROM_FP) &&
           rule_fp_distance(rule) == 0 &&
           !window_read_word(stack, frame->sp + (uintptr_t)rule_return_offset(rule), &word);
}

enum unwind_result step_in_module(const struct unwinder *unwinder, struct stack_window *stack,
                                  const struct unwind_module *module, struct unwind_frame *frame,
                                  unwind_rule *rule)
{
    *rule = RULE_UNKNOWN;
    if (!module)
        return step_in_generated(unwinder, stack, frame, rule);
    unwind_saves saves = 0;
    *rule = rule_find(unwinder->cache, module, stack, frame->pc, frame->is_interrupted, &saves);
    enum unwind_result result = step_by_rule(unwinder, stack, module, *rule, &saves, frame);
    enum rule_kind kind = rule_kind_of(*rule);
    if (MACHINE_HAS_LINK_REGISTER && result == UNWIND_FAILED && kind == RULE_IN_LINK &&
        frame->is_interrupted && !frame->known)
        return step_without_link(unwinder, stack, module, *rule, &saves, frame);
    if (result != UNWIND_FAILED || kind == RULE_SIGNAL || kind == RULE_IN_LINK)
        return result;
    if (kind == RULE_PLAIN) {
        bool lacks_fp = (*rule & RULE_FROM_FP) && !unwind_frame_has(frame, UNWIND_FP);
        return lacks_fp ? step_without_fp(unwinder, stack, module, *rule, &saves, frame) : result;
    }
    /* A frame that the tables describe and that still cannot be left has no frame pointer to trust.
     * The exception is a frame of scalable vectors, whose size the tables give by a register. */
    if (kind == RULE_COMPLEX && !MACHINE_HAS_LINK_REGISTER)
        return result;
    /* A function that has moved to another stack has its frame record on the one that it came from.
     * In any other that keeps sp elsewhere, fp is scratch, or an outer frame's. */
    if (restore_way_of(*rule) == RESTORE_LOST_WITH_FRAME)
        return step_by_record(unwinder, stack,
                              frame->is_interrupted ? MAX_FRAME_BYTES : UINTPTR_MAX, frame);
    if (restore_way_of(*rule) != RESTORE_NONE &&
        step_by_restore(unwinder, stack, module, *rule, frame) == UNWIND_STEPPED)
        return UNWIND_STEPPED;
    if (restore_way_of(*rule) != RESTORE_LOST && is_process_entry(stack, frame))
        return UNWIND_AT_ROOT;
    if (restore_way_of(*rule) != RESTORE_NONE || is_out_of_reach(stack, *rule, frame))
        return UNWIND_FAILED;
    return step_by_frame_pointer(unwinder, stack, frame);
}
