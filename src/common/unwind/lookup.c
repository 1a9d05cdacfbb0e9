#include "common/unwind/lookup.h"

#include "common/unwind/restore.h"
#include "common/unwind/scan.h"

/* makecontext and its like start a coroutine as if it had been called from just before some
 * function. `is_covered` says whether the tables describe the byte before the return address. */
__attribute__((noinline)) static bool is_planted(const struct unwind_module *module,
                                                 struct stack_window *memory, uintptr_t pc,
                                                 bool is_covered)
{
    struct cfi_entry next;
    if (!cfi_find_entry(module, pc - module->bias, &next) || next.start != pc - module->bias)
        return false;
    enum call_site site = machine_call_before(memory, pc);
    return site == CALL_SITE_NONE || (site == CALL_SITE_UNREADABLE && !is_covered);
}

/* On AArch64 the PLT pushes two words, the second of them the return address, before it jumps to
 * the loader's lazy resolver. glibc's table leaves them out of the frame. */
enum { PLT_PUSHED_BYTES = 2 * WORD_BYTES };

static bool is_lazy_resolver(const struct cfi_row *row, unsigned return_column)
{
    return MACHINE_HAS_LINK_REGISTER && row->places[return_column] == CFI_AT_OFFSET &&
           row->values[return_column] == WORD_BYTES && !row->cfa_is_expression &&
           row->cfa_register == UNWIND_SP;
}

static void count_pushed_words(struct cfi_row *row, unsigned return_column)
{
    row->cfa_offset += PLT_PUSHED_BYTES;
    for (unsigned column = 0; column < MACHINE_COLUMN_COUNT; column++) {
        if (row->places[column] == CFI_AT_OFFSET)
            row->values[column] -= PLT_PUSHED_BYTES;
    }
    if (row->cfa_offset == 0)
        row->places[return_column] = CFI_UNCHANGED;
}

/* Apart, so that the row's room on the stack is free during a scan. */
__attribute__((noinline)) static unwind_rule rule_from_tables(const struct unwind_module *module,
                                                              const struct cfi_entry *entry,
                                                              uintptr_t address,
                                                              unwind_saves *saves)
{
    struct cfi_row row;
    /* The resolver's table gives itself away only from the second instruction on. */
    bool is_resolver_entry = MACHINE_HAS_LINK_REGISTER && address == entry->start &&
                             cfi_find_row(module, entry, address + sizeof(uint32_t), &row) &&
                             is_lazy_resolver(&row, entry->return_column);
    if (!is_resolver_entry && !cfi_find_row(module, entry, address, &row))
        return RULE_UNKNOWN;
    if (is_lazy_resolver(&row, entry->return_column))
        count_pushed_words(&row, entry->return_column);
    return rule_from_row(&row, entry->return_column, saves);
}

__attribute__((noinline)) static unwind_rule rule_of_plt_header(bool has_pushed,
                                                                unwind_saves *saves)
{
    struct cfi_row row = { .cfa_register = UNWIND_SP,
                           .cfa_offset = has_pushed ? PLT_PUSHED_BYTES : 0 };
    return rule_from_row(&row, UNWIND_RETURN, saves);
}

/* Assembly that has .cfi_startproc and no other directive claims never to touch the stack. */
static bool is_empty_in_error(const struct unwind_module *module, struct stack_window *memory,
                              const struct cfi_entry *entry)
{
    for (size_t i = 0; i < entry->program_size; i++) {
        if (module->tables[entry->program + i] != 0)
            return false;
    }
    return scan_has_prologue(memory, entry->start + module->bias, entry->end + module->bias);
}

static unwind_rule rule_from_code(struct stack_window *memory, uintptr_t pc, bool is_interrupted,
                                  unwind_saves *saves)
{
    unwind_rule rule = is_interrupted ? RULE_UNKNOWN : go_c_call_at(memory, pc);
    if (rule == RULE_UNKNOWN)
        rule = scan_for_rule(memory, pc, is_interrupted, false, saves);
    return rule == RULE_UNKNOWN ? scan_far_for_rule(memory, pc, is_interrupted, saves) : rule;
}

static unwind_rule work_out(const struct unwind_module *module, struct stack_window *memory,
                            uintptr_t pc, bool is_interrupted, unwind_saves *saves)
{
    uintptr_t address = pc - !is_interrupted - module->bias;
    unwind_rule not_called = is_interrupted ? 0 : RULE_NOT_CALLED;
    struct cfi_entry entry;
    bool is_covered = cfi_find_entry(module, address, &entry);
    bool is_at_edge = !is_covered || address + 1 == entry.end;
    if ((is_at_edge || entry.is_signal_frame) &&
        machine_is_signal_return(memory, pc, is_interrupted))
        return RULE_SIGNAL | not_called;
    if (is_at_edge && !is_interrupted && is_planted(module, memory, pc, is_covered))
        return RULE_ROOT | RULE_NOT_CALLED;
    if (is_covered && entry.is_signal_frame)
        return RULE_COMPLEX | not_called;
    unwind_rule rule = is_covered ? rule_from_tables(module, &entry, address, saves) : RULE_UNKNOWN;
    bool has_offsets = rule_kind_of(rule) == RULE_PLAIN || rule_kind_of(rule) == RULE_IN_LINK;
    if (rule != RULE_UNKNOWN && !(has_offsets && is_empty_in_error(module, memory, &entry)))
        return rule;
    bool has_pushed;
    if (is_interrupted && machine_is_plt_header(memory, pc, &has_pushed))
        return rule_of_plt_header(has_pushed, saves);
    if (!is_interrupted && machine_call_before(memory, pc) == CALL_SITE_GOEXIT)
        return RULE_ROOT | RULE_NOT_CALLED;
    return rule_from_code(memory, pc, is_interrupted, saves);
}

unwind_rule rule_find(struct unwind_cache *cache, const struct unwind_module *module,
                      struct stack_window *memory, uintptr_t pc, bool is_interrupted,
                      unwind_saves *saves)
{
    uint64_t key = key_of_frame(module, pc, is_interrupted);
    unwind_rule rule;
    bool has_rule = cache_get(cache, pc, key, &rule);
    if (has_rule &&
        (!saves || !(rule & RULE_HAS_SAVES) || cache_get(cache, pc, key | KEY_SAVES, saves)))
        return rule;
    unwind_saves found = 0;
    rule = work_out(module, memory, pc, is_interrupted, &found);
    if (!has_rule)
        cache_put(cache, pc, key, rule);
    if (saves && (rule & RULE_HAS_SAVES)) {
        cache_put(cache, pc, key | KEY_SAVES, found);
        *saves = found;
    }
    return rule;
}
