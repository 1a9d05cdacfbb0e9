#include "common/unwind/link.h"

#include "common/unwind/lookup.h"

enum {
    INSTRUCTION_BYTES = 4,
    MOST_SLOTS = 128,
    MOST_CALLERS = 4,
    MOST_CODE_BYTES = 16 * 1024,
    /* A function that only passes its arguments on is no longer than this. */
    MOST_WRAPPER_BYTES = 128,
};

struct search {
    const struct unwinder *unwinder;
    struct stack_window *memory;
};

struct function {
    const struct unwind_module *module;
    uintptr_t start;
    uintptr_t end;
};

/* Empty where no table describes it. */
static struct function function_at(struct search search, uintptr_t address)
{
    const struct unwind_module *module =
        address ? search.unwinder->find_module(search.unwinder->context, address) : NULL;
    struct cfi_entry entry;
    if (!module || !cfi_find_entry(module, address - module->bias, &entry))
        return (struct function){ 0 };
    return (struct function){ module, entry.start + module->bias,
                              LESSER(entry.end, entry.start + MOST_CODE_BYTES) + module->bias };
}

/* Where an entry of the PLT leads: [bti c;] adrp x16, PAGE; ldr x17, [x16, OFFSET]. */
static uintptr_t past_plt(struct stack_window *memory, uintptr_t address)
{
    uint32_t code[3];
    if (!window_read(memory, address, code, sizeof code))
        return address;
    size_t first = code[0] == 0xd503245f;
    uint32_t adrp = code[first];
    uint32_t load = code[first + 1];
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return address;
    intptr_t pages = (int32_t)((adrp >> 5 << 2 | (adrp >> 29 & 3)) << 11) >> 11;
    uintptr_t page = (address + first * INSTRUCTION_BYTES) / MACHINE_PAGE_BYTES + (uintptr_t)pages;
    uintptr_t target;
    return window_read_word(memory, page * MACHINE_PAGE_BYTES + (load >> 10 & 0xfff) * WORD_BYTES,
                            &target)
               ? target
               : 0;
}

/* Where a direct call or jump at `address` leads, or 0. */
static uintptr_t target_at(struct stack_window *memory, uintptr_t address, enum flow flow)
{
    uint8_t code[INSTRUCTION_BYTES];
    struct machine_instruction instruction;
    if (!window_read(memory, address, code, sizeof code))
        return 0;
    machine_decode(cursor_over(code, sizeof code), &instruction);
    return instruction.flow == flow && instruction.target
               ? past_plt(memory, address + (uintptr_t)instruction.target)
               : 0;
}

/* The function that a call at `address` reaches, past one that only jumps to another. */
static struct function callee_at(struct search search, uintptr_t address)
{
    struct function callee = function_at(search, target_at(search.memory, address, FLOW_CALL));
    if (callee.end - callee.start > MOST_WRAPPER_BYTES)
        return callee;
    uintptr_t next = 0;
    for (uintptr_t pc = callee.start; pc < callee.end; pc += INSTRUCTION_BYTES) {
        uint32_t code = 0;
        window_read(search.memory, pc, &code, sizeof code);
        /* With svc or a call, it may be the one that waits. */
        if (code == 0xd4000001 ||
            machine_call_before(search.memory, pc + INSTRUCTION_BYTES) == CALL_SITE_FOUND)
            return callee;
        uintptr_t target = target_at(search.memory, pc, FLOW_JUMP);
        next = target && target - callee.start >= callee.end - callee.start ? target : next;
    }
    return next ? function_at(search, next) : callee;
}

/* The end of a call of `leaf` in `caller`, during which its return address is `offset` above sp. */
static uintptr_t find_call(struct search search, struct function caller, uintptr_t leaf,
                           intptr_t offset)
{
    for (uintptr_t pc = caller.start; pc < caller.end; pc += INSTRUCTION_BYTES) {
        if (callee_at(search, pc).start != leaf)
            continue;
        unwind_rule rule = rule_find(search.unwinder->cache, caller.module, search.memory,
                                     pc + INSTRUCTION_BYTES, false, NULL);
        if (rule_kind_of(rule) == RULE_PLAIN &&
            ((rule & RULE_FROM_FP) || rule_return_offset(rule) == offset))
            return pc + INSTRUCTION_BYTES;
    }
    return 0;
}

uintptr_t link_find(const struct unwinder *unwinder, struct stack_window *memory, uintptr_t pc,
                    uintptr_t sp)
{
    struct search search = { unwinder, memory };
    uintptr_t leaf = function_at(search, pc).start;
    uintptr_t word;
    size_t callers = 0;
    for (intptr_t offset = 0; leaf && offset < MOST_SLOTS * WORD_BYTES && callers < MOST_CALLERS &&
                              window_read_word(memory, sp + (uintptr_t)offset, &word);
         offset += WORD_BYTES) {
        word = machine_strip_signature(word);
        if (word % INSTRUCTION_BYTES != 0 || !unwinder->find_module(unwinder->context, word - 1))
            continue;
        struct function caller = callee_at(search, word - INSTRUCTION_BYTES);
        callers += caller.module != NULL;
        uintptr_t link = find_call(search, caller, leaf, offset);
        if (link)
            return link;
    }
    return 0;
}
