/* A walk first follows only pc, sp and fp, which is all that most stacks need. When a frame cannot
 * be left with those, it starts again and follows every register. */
#include "common/unwind/context_switch.h"
#include "common/unwind/lookup.h"
#include "common/unwind/step.h"

enum { RECENT_MODULES = 4 };

struct walker {
    const struct unwinder *unwinder;
    struct stack_window *stack;
    struct walk *walk;
    const struct unwind_module *recent[RECENT_MODULES];
    size_t recent_count;
    /* Once the room is full, its second half is a ring that keeps the frames nearest the root. */
    struct walked_frame *next;
    bool has_wrapped;
    /* Where the walk last moved down to another stack. To do that again would be to go in circles.
     */
    uintptr_t last_descent;
    struct unwind_frame frame;
};

static bool module_holds(const struct unwind_module *module, uintptr_t address)
{
    return address - module->start < module->end - module->start;
}

static const struct unwind_module *module_at(struct walker *walker, uintptr_t address)
{
    for (size_t i = 0; i < LESSER(walker->recent_count, RECENT_MODULES); i++) {
        if (module_holds(walker->recent[i], address))
            return walker->recent[i];
    }
    const struct unwind_module *module =
        walker->unwinder->find_module(walker->unwinder->context, address);
    if (module)
        walker->recent[walker->recent_count++ % RECENT_MODULES] = module;
    return module;
}

static struct walked_frame *ring_start(const struct walk *walk)
{
    return walk->frames + walk->capacity / 2 + 1;
}

static void emit(struct walker *walker, frame_word word, uintptr_t sp)
{
    if (walker->next == walker->walk->frames + walker->walk->capacity) {
        walker->next = ring_start(walker->walk);
        walker->has_wrapped = true;
    }
    *walker->next++ = (struct walked_frame){ word, sp };
}

static void reverse(struct walked_frame *first, struct walked_frame *end)
{
    for (; end - first > 1; first++) {
        struct walked_frame moved = *first;
        *first = *--end;
        *end = moved;
    }
}

static void finish(struct walker *walker, enum unwind_result result)
{
    struct walk *walk = walker->walk;
    walk->last_pc = walker->frame.pc;
    if (result != UNWIND_AT_ROOT)
        emit(walker, frame_pseudo(PSEUDO_TRUNCATED), walker->frame.sp);
    walk->count = (size_t)(walker->next - walk->frames);
    if (!walker->has_wrapped)
        return;
    struct walked_frame *ring = ring_start(walk);
    struct walked_frame *end = walk->frames + walk->capacity;
    reverse(ring, walker->next);
    reverse(walker->next, end);
    reverse(ring, end);
    ring[-1].word = frame_pseudo(PSEUDO_OMITTED);
    walk->count = walk->capacity;
}

static inline struct walk_memo_slot *memo_slot(struct walk_memo *memo, frame_word word)
{
    return &memo->slots[word * HASH_GOLDEN_RATIO >> (64 - WALK_MEMO_BITS)];
}

/* After an interrupt the processor's caches are cold. What the last walk read is asked for all at
 * once, for this one would wait for each in turn. */
__attribute__((always_inline)) static inline void
prefetch_last_walk(const struct walk *walk, const struct stack_window *stack)
{
    const struct walked_frame *end = walk->frames + LESSER(walk->memo->last_count, walk->capacity);
    for (const struct walked_frame *frame = walk->frames; frame < end; frame++) {
        __builtin_prefetch(memo_slot(walk->memo, frame->word));
        __builtin_prefetch((const void *)(frame->sp - WORD_BYTES + stack->offset));
    }
}

static inline bool find_plain_rule(struct unwind_cache *cache, struct walk_memo *memo, uintptr_t pc,
                                   frame_word word, unwind_rule *rule)
{
    struct walk_memo_slot *slot = memo ? memo_slot(memo, word) : NULL;
    if (slot && LIKELY(slot->word == word)) {
        *rule = slot->rule;
        return true;
    }
    if (UNLIKELY(!cache_get(cache, pc, word, rule) || rule_kind_of(*rule) != RULE_PLAIN))
        return false;
    if (slot)
        *slot = (struct walk_memo_slot){ word, *rule };
    return true;
}

/* The hot loop: leaves frames of `module` for as long as they have plain, cached rules and lie in
 * the window. It changes nothing for the frame at which it stops. Returns how many it left. */
__attribute__((always_inline)) READS_ANY_FRAME static inline size_t
run_plain_with(struct walker *walker, const struct unwind_module *module, struct walk_memo *memo)
{
    struct unwind_frame *frame = &walker->frame;
    struct walk *walk = walker->walk;
    const struct stack_window window = *walker->stack;
    if (frame->is_interrupted || !unwind_frame_has(frame, UNWIND_FP) ||
        !window_holds(&window, frame->sp, WORD_BYTES))
        return 0;
    struct unwind_cache *cache = walker->unwinder->cache;
    struct walked_frame *next = walker->next;
    struct walked_frame *end = next + LESSER((size_t)(walk->frames + walk->capacity - next),
                                             walk->step_limit - walk->steps);
    const uintptr_t last_slot = window.high - WORD_BYTES;
    const uintptr_t first_pc = module->start + 1;
    const uintptr_t module_size = module->end - module->start;
    const uint64_t pc_to_word = word_of_frame(module, first_pc, false) - first_pc;
    uintptr_t pc = frame->pc;
    uintptr_t sp = frame->sp;
    uintptr_t fp = frame->registers[UNWIND_FP];
    for (; next < end && pc - first_pc < module_size; next++) {
        unwind_rule rule;
        if (!find_plain_rule(cache, memo, pc, pc + pc_to_word, &rule))
            break;
        uintptr_t base = sp;
        if (rule & RULE_FROM_FP) {
            /* A branch is foreseen, while a conditional move would wait for the rule. */
            __asm__ volatile("");
            base = fp;
        }
        uintptr_t return_slot = base + (uintptr_t)rule_return_offset(rule);
        uintptr_t fp_slot = return_slot + (uintptr_t)rule_fp_distance(rule);
        uintptr_t caller_sp = base + (uintptr_t)rule_cfa_offset(rule);
        if (UNLIKELY(return_slot < sp || return_slot > last_slot || fp_slot < sp ||
                     fp_slot > last_slot || caller_sp <= sp))
            break;
        uintptr_t caller_pc = machine_strip_signature(window_word(&window, return_slot));
        uintptr_t saved_fp = window_word(&window, fp_slot);
        if (UNLIKELY(caller_pc == 0))
            break;
        *next = (struct walked_frame){ pc + pc_to_word, sp };
        fp = fp_slot == return_slot ? fp : saved_fp;
        pc = caller_pc;
        sp = caller_sp;
    }
    size_t count = (size_t)(next - walker->next);
    if (count > 0)
        frame->known = REGISTER_BIT(UNWIND_FP);
    frame->pc = pc;
    frame->sp = sp;
    frame->registers[UNWIND_FP] = fp;
    walker->next = next;
    walk->steps += count;
    return count;
}

READS_ANY_FRAME static size_t run_plain(struct walker *walker, const struct unwind_module *module)
{
    struct walk_memo *memo = walker->walk->memo;
    return memo ? run_plain_with(walker, module, memo) : run_plain_with(walker, module, NULL);
}

static void emit_frame(struct walker *walker, frame_word word, uintptr_t sp, unwind_rule rule)
{
    emit(walker, word + !!(rule & RULE_NOT_CALLED), sp);
    walker->walk->steps++;
    walker->walk->has_generated |= frame_kind_of(word) == FRAME_GENERATED;
}

static bool is_circling(struct walker *walker, uintptr_t callee_sp)
{
    if (walker->frame.sp >= callee_sp)
        return false;
    bool is_repeat = walker->frame.sp == walker->last_descent;
    walker->last_descent = walker->frame.sp;
    return is_repeat;
}

static void begin(struct walker *walker, const struct unwind_frame *start)
{
    /* To copy all the registers would cost as much as three frames. */
    struct unwind_frame *frame = &walker->frame;
    frame->pc = start->pc;
    frame->sp = start->sp;
    frame->known = start->known;
    frame->is_interrupted = start->is_interrupted;
    for (uint32_t left = start->known; left; left &= left - 1)
        frame->registers[__builtin_ctz(left)] = start->registers[__builtin_ctz(left)];
    walker->next = walker->walk->frames;
    walker->has_wrapped = false;
    walker->last_descent = 0;
    walker->walk->steps = 0;
    walker->walk->has_generated = false;
}

/* UNWIND_FAILED asks for a full walk, and UNWIND_STEPPED means that the steps ran out. It is apart
 * so that its room on the stack is free during a full walk. */
__attribute__((noinline)) static enum unwind_result walk_quickly(struct walker *walker)
{
    const struct unwinder *unwinder = walker->unwinder;
    struct unwind_frame *frame = &walker->frame;
    while (walker->walk->steps < walker->walk->step_limit) {
        uintptr_t address = frame->pc - !frame->is_interrupted;
        const struct unwind_module *module = module_at(walker, address);
        if (module && run_plain(walker, module) > 0)
            continue;
        if (!module && !unwinder->step_generated)
            return UNWIND_FAILED;
        unwind_rule rule = module ? rule_find(unwinder->cache, module, walker->stack, frame->pc,
                                              frame->is_interrupted, NULL)
                                  : RULE_UNKNOWN;
        uintptr_t sp = frame->sp;
        emit_frame(walker, word_of_frame(module, frame->pc, frame->is_interrupted), sp, rule);
        enum unwind_result result =
            module ? step_by_rule(unwinder, walker->stack, module, rule, NULL, frame)
                   : unwinder->step_generated(unwinder, walker->stack, frame);
        if (result != UNWIND_STEPPED)
            return result;
        if (is_circling(walker, sp))
            return UNWIND_FAILED;
    }
    return UNWIND_STEPPED;
}

static enum unwind_result walk_fully(struct walker *walker)
{
    struct unwind_frame *frame = &walker->frame;
    while (walker->walk->steps < walker->walk->step_limit) {
        const struct unwind_module *module = module_at(walker, frame->pc - !frame->is_interrupted);
        frame_word word = word_of_frame(module, frame->pc, frame->is_interrupted);
        bool is_certain = module || frame->is_interrupted || walker->walk->steps == 0;
        uintptr_t sp = frame->sp;
        unwind_rule rule;
        enum unwind_result result =
            step_in_module(walker->unwinder, walker->stack, module, frame, &rule);
        /* What a damaged stack yields is in no module either, and must not pass for a frame. */
        if (result == UNWIND_FAILED && !is_certain &&
            !step_can_return_to(walker->unwinder, walker->stack, frame->pc))
            return result;
        emit_frame(walker, word, sp, rule);
        if (result != UNWIND_STEPPED)
            return result;
        if (is_circling(walker, sp))
            return UNWIND_FAILED;
    }
    return UNWIND_STEPPED;
}

static uint64_t word_at(void *memory, uint64_t address)
{
    uintptr_t word;
    return window_read_word(memory, address, &word) ? word : 0;
}

/* Begins again, if the walk has failed because the thread is switching contexts. */
__attribute__((noinline)) static bool begin_in_context_switch(struct walker *walker,
                                                              const struct unwind_frame *start)
{
    const uint32_t needed = REGISTER_BIT(0) | REGISTER_BIT(UNWIND_RETURN);
    if (!MACHINE_HAS_LINK_REGISTER || !start->is_interrupted || (start->known & needed) != needed)
        return false;
    struct unwind_frame frame = *start;
    if (!context_switch_resolve(frame.registers, &frame.sp, &frame.pc, word_at, walker->stack))
        return false;
    begin(walker, &frame);
    return true;
}

void unwind_walk(const struct unwinder *unwinder, struct stack_window *stack,
                 const struct unwind_frame *start, struct walk *walk)
{
    struct walker walker;
    walker.unwinder = unwinder;
    walker.stack = stack;
    walker.walk = walk;
    walker.recent_count = 0;
    begin(&walker, start);
    if (start->is_interrupted && machine_is_new_thread(stack, start)) {
        emit_frame(&walker, word_of_frame(module_at(&walker, start->pc), start->pc, true),
                   start->sp, RULE_ROOT);
        finish(&walker, UNWIND_AT_ROOT);
        return;
    }
    if (walk->memo && start->is_interrupted)
        prefetch_last_walk(walk, stack);
    enum unwind_result result = walk_quickly(&walker);
    for (int tries = 0; result == UNWIND_FAILED && tries < 1 + MACHINE_HAS_LINK_REGISTER; tries++) {
        if (tries == 0)
            begin(&walker, start);
        else if (!begin_in_context_switch(&walker, start))
            break;
        result = walk_fully(&walker);
    }
    finish(&walker, result);
    if (walk->memo)
        walk->memo->last_count = walk->count;
}
