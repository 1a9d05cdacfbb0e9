#include "common/unwind/restore.h"

_Static_assert(sizeof(union sp_restore) == sizeof(unwind_rule), "a restore fits in a rule");

enum { SEARCHED_BYTES = 64 };

/* Moves `code` past the first `pattern` that starts within `reach` bytes. */
static bool skip_past(struct cursor *code, const void *pattern, size_t size, size_t reach)
{
    for (size_t start = 0; start <= reach && start + size <= cursor_left(code); start++) {
        size_t same = 0;
        while (same < size && code->next[start + same] == ((const uint8_t *)pattern)[same])
            same++;
        if (same == size)
            return cursor_bytes(code, start + size) != NULL;
    }
    return false;
}

#if defined(__x86_64__)

/* mov G(%rsp), %rdi; mov 8(%rdi), %rsi; sub G-8(%rsp), %rsi; ...; mov %rsi, %rsp */
enum { DEPTH_FROM_GOROUTINE = -WORD_BYTES };

static bool parse_return_to_go(struct cursor *code, intptr_t *goroutine_offset)
{
    enum { TLS_BYTES = 16 };
    if (!skip_past(code, "\x48\x8b\x7c\x24", 4, TLS_BYTES))
        return false;
    uint8_t offset = cursor_u8(code);
    const uint8_t subtract[] = { 0x48, 0x2b, 0x74, 0x24, (uint8_t)(offset + DEPTH_FROM_GOROUTINE) };
    *goroutine_offset = offset;
    return skip_past(code, "\x48\x8b\x77\x08", 4, 0) &&
           (skip_past(code, subtract, sizeof subtract, 0) ||
            (offset == WORD_BYTES && skip_past(code, "\x48\x2b\x34\x24", 4, 0))) &&
           skip_past(code, "\x48\x89\xf4", 3, TLS_BYTES);
}

#else

enum { DEPTH_FROM_GOROUTINE = WORD_BYTES };

static bool parse_return_to_go(struct cursor *code, intptr_t *goroutine_offset)
{
    static const uint32_t load_goroutine = 0xf94003fc; /* ldr x28, [sp] */
    /* ldr x5, [x28, #8]; ldr x6, [sp, #8]; sub x5, x5, x6; mov x0, x9; mov sp, x5 */
    static const uint32_t restore[] = { 0xf9400785, 0xf94007e6, 0xcb0600a5, 0xaa0903e0,
                                        0x910000bf };
    *goroutine_offset = 0;
    return skip_past(code, &load_goroutine, sizeof load_goroutine, sizeof(uint32_t)) &&
           skip_past(code, restore, sizeof restore, sizeof(uint32_t));
}

#endif

unwind_rule go_c_call_at(struct stack_window *memory, uintptr_t pc)
{
    uint8_t bytes[SEARCHED_BYTES];
    struct cursor code = cursor_over(bytes, sizeof bytes);
    intptr_t offset;
    if (!window_read(memory, pc, bytes, sizeof bytes) || !parse_return_to_go(&code, &offset))
        return RULE_UNKNOWN;
    return (union sp_restore){ .kind = RULE_UNKNOWN,
                               .way = RESTORE_GOROUTINE,
                               .offset_words = offset / WORD_BYTES,
                               .distance = (int64_t)cursor_offset(&code) }
        .rule;
}

static uintptr_t offset_of(union sp_restore restore)
{
    return (uintptr_t)(restore.offset_words * WORD_BYTES);
}

bool go_c_call_read(struct stack_window *stack, unwind_rule rule, uintptr_t sp,
                    uintptr_t *goroutine, uintptr_t *depth)
{
    uintptr_t slot = sp + offset_of((union sp_restore){ rule });
    return window_read_word(stack, slot, goroutine) &&
           window_read_word(stack, slot + (uintptr_t)DEPTH_FROM_GOROUTINE, depth);
}

static bool find_sp(struct stack_window *stack, union sp_restore restore,
                    const struct unwind_frame *frame, uintptr_t *sp)
{
    uintptr_t base;
    uintptr_t depth;
    switch (restore.way) {
    case RESTORE_FROM_REGISTER:
    case RESTORE_FROM_SLOT:
        if (!cfi_register(frame, restore.base, &base))
            return false;
        *sp = base + offset_of(restore);
        return restore.way == RESTORE_FROM_REGISTER || window_read_word(stack, *sp, sp);
    case RESTORE_GOROUTINE:
        if (!go_c_call_read(stack, restore.rule, frame->sp, &base, &depth) ||
            !window_read_word(stack, base + GO_STACK_TOP_OFFSET, sp))
            return false;
        *sp -= depth;
        return true;
    default:
        return false;
    }
}

bool restore_sp(struct stack_window *stack, unwind_rule rule, struct unwind_frame *frame)
{
    union sp_restore restore = { rule };
    uintptr_t sp;
    if (rule_kind_of(rule) != RULE_UNKNOWN || !find_sp(stack, restore, frame, &sp))
        return false;
    uint32_t kept = 0;
    for (uint32_t left = RESTORE_REGISTERS, bits = restore.kept; left; left &= left - 1, bits >>= 1)
        kept |= bits & 1 ? left & -left : 0;
    frame->known &= kept;
    frame->sp = sp;
    frame->pc += (uintptr_t)restore.distance;
    frame->is_interrupted = true;
    return true;
}
