/* The reader of .eh_frame against readelf, and the scanner of code against the tables. */
#include <dlfcn.h>
#include <stdio.h>

#include "common/unwind/scan.h"
#include "own_process.h"
#include "support/unit.h"

enum { MAX_FIELDS = 80, NO_COLUMN = 999 };

struct listing {
    const struct unwind_module *module;
    unsigned columns[MAX_FIELDS];
    uintptr_t function_end;
    size_t rows;
    size_t scanned;
    size_t misled;
};

typedef void row_check(struct listing *listing, uintptr_t address, char **fields, size_t count);

static unsigned column_named(const char *name)
{
    static const char *const low_names[] = {
        "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"
    };
    if (strcmp(name, "ra") == 0)
        return UNWIND_RETURN;
    if (strcmp(name, "sp") == 0)
        return UNWIND_SP;
    for (unsigned number = 0; number < COUNT_OF(low_names); number++) {
        if (strcmp(name, low_names[number]) == 0)
            return number;
    }
    return name[0] == 'r' || name[0] == 'x' ? (unsigned)strtoul(name + 1, NULL, 10) : NO_COLUMN;
}

/* Leaves out the register names that readelf adds in brackets. */
static size_t split(char *line, char **fields)
{
    size_t count = 0;
    for (char *field = strtok(line, " \n"); field && count < MAX_FIELDS;
         field = strtok(NULL, " \n")) {
        if (field[0] != '(')
            fields[count++] = field;
    }
    return count;
}

static struct listing check_each_row(const char *library, row_check *check)
{
    assert_non_null(dlopen(library, RTLD_NOW));
    own_list_modules();
    size_t index = 0;
    while (!strstr(own.paths[index], library))
        index++;
    struct listing listing = { .module = &own.modules[index] };
    const char *root = getenv("QEMU_LD_PREFIX");
    char line[1024];
    snprintf(line, sizeof line, "readelf -wN -wF '%s%s'", root ? root : "", own.paths[index]);
    FILE *output = popen(line, "r");
    assert_non_null(output);
    while (fgets(line, sizeof line, output)) {
        char *fields[MAX_FIELDS];
        size_t count = split(line, fields);
        if (count > 3 && strcmp(fields[3], "CIE") == 0) {
            listing.function_end = 0;
        } else if (count > 5 && strcmp(fields[3], "FDE") == 0) {
            listing.function_end = strtoull(strrchr(fields[5], '.') + 1, NULL, 16);
        } else if (count > 1 && strcmp(fields[0], "LOC") == 0) {
            for (size_t i = 2; i < count; i++)
                listing.columns[i] = column_named(fields[i]);
        } else if (count > 1 && strlen(fields[0]) == 16 &&
                   strtoull(fields[0], NULL, 16) < listing.function_end) {
            check(&listing, strtoull(fields[0], NULL, 16), fields, count);
        }
    }
    assert_int_equal(pclose(output), 0);
    return listing;
}

static bool place_is(const struct cfi_row *row, unsigned column, const char *text)
{
    enum cfi_place place = row->places[column];
    if (strcmp(text, "exp") == 0 || strcmp(text, "vexp") == 0)
        return place == (text[0] == 'e' ? CFI_AT_EXPRESSION : CFI_IS_EXPRESSION);
    if (text[0] == 'u' || text[0] == 's')
        return place == CFI_UNCHANGED || (place == CFI_UNDEFINED && text[0] == 'u');
    enum cfi_place wanted = text[0] == 'c'   ? CFI_AT_OFFSET
                            : text[0] == 'v' ? CFI_IS_OFFSET
                                             : CFI_IN_REGISTER;
    return place == wanted && row->values[column] == strtol(text + 1, NULL, 10);
}

static void check_packing(const struct cfi_entry *entry, const struct cfi_row *row)
{
    unwind_saves saves;
    unwind_rule rule = rule_from_row(row, entry->return_column, &saves);
    if (rule_kind_of(rule) != RULE_PLAIN)
        return;
    assert_int_equal(rule_cfa_offset(rule), row->cfa_offset);
    assert_int_equal(rule & RULE_FROM_FP ? UNWIND_FP : UNWIND_SP, row->cfa_register);
    assert_int_equal(rule_return_offset(rule), row->cfa_offset + row->values[entry->return_column]);
    if (row->places[UNWIND_FP] == CFI_AT_OFFSET)
        assert_int_equal(rule_return_offset(rule) + rule_fp_distance(rule),
                         row->cfa_offset + row->values[UNWIND_FP]);
}

static void compare_with_readelf(struct listing *listing, uintptr_t address, char **fields,
                                 size_t count)
{
    struct cfi_entry entry;
    struct cfi_row row;
    assert_true(cfi_find_entry(listing->module, address, &entry));
    assert_int_equal(entry.end, listing->function_end);
    assert_true(cfi_find_row(listing->module, &entry, address, &row));
    assert_int_equal(row.cfa_is_expression, strcmp(fields[1], "exp") == 0);
    if (!row.cfa_is_expression) {
        char *offset = strpbrk(fields[1], "+-");
        assert_int_equal(row.cfa_offset, strtol(offset, NULL, 10));
        *offset = '\0';
        assert_int_equal(row.cfa_register, column_named(fields[1]));
    }
    for (size_t i = 2; i < count; i++) {
        unsigned column = listing->columns[i];
        if (strcmp(fields[i], "u") != 0 && column == UNWIND_RETURN)
            column = entry.return_column;
        if (column < MACHINE_COLUMN_COUNT && !place_is(&row, column, fields[i]))
            fail_msg("at %zx, column %u should be %s", (size_t)address, column, fields[i]);
    }
    check_packing(&entry, &row);
    listing->rows++;
}

TEST(every_row_of_libc_and_libstdcxx_is_as_readelf_has_it)
{
    size_t rows = check_each_row("libc.so.6", compare_with_readelf).rows +
                  check_each_row("libstdc++.so.6", compare_with_readelf).rows;
    print_message("%zu rows\n", rows);
    assert_true(rows > 20000);
}

static bool read_loaded_code(struct stack_window *window, uintptr_t address, void *into,
                             size_t size)
{
    const struct unwind_module *module = window->context;
    if (address < module->start || address + size > (uintptr_t)module->tables + module->tables_size)
        return false;
    memcpy(into, (const void *)address, size);
    return true;
}

static void compare_with_scan(struct listing *listing, uintptr_t address, char **fields,
                              size_t count)
{
    (void)fields, (void)count;
    struct stack_window code = { .read_outside = read_loaded_code,
                                 .context = (void *)listing->module };
    struct cfi_entry entry;
    struct cfi_row row;
    unwind_saves saves;
    assert_true(cfi_find_entry(listing->module, address, &entry));
    assert_true(cfi_find_row(listing->module, &entry, address, &row));
    unwind_rule told = rule_from_row(&row, entry.return_column, &saves);
    if (rule_kind_of(told) > RULE_IN_LINK)
        return;
    listing->rows++;
    unwind_rule found = scan_for_rule(&code, listing->module->bias + address, true, false, &saves);
    if (found == RULE_UNKNOWN)
        return;
    listing->scanned++;
    /* Offsets from different registers cannot be compared, nor can a saved return address with the
     * same one still in its register. */
    if ((found & RULE_FROM_FP) != (told & RULE_FROM_FP))
        return;
    bool are_both_saved = rule_kind_of(found) == RULE_SCANNED && rule_kind_of(told) == RULE_PLAIN;
    bool is_wrong = rule_cfa_offset(found) != rule_cfa_offset(told) ||
                    (are_both_saved && rule_return_offset(found) != rule_return_offset(told));
    listing->misled += is_wrong;
}

TEST(scanning_libc_finds_what_its_tables_say)
{
    struct listing listing = check_each_row("libc.so.6", compare_with_scan);
    print_message("%zu rows, %zu scanned, %zu misled\n", listing.rows, listing.scanned,
                  listing.misled);
    assert_true(listing.scanned > listing.rows * 90 / 100);
    assert_true(listing.misled < listing.rows / 200);
}

/* The end of clone(), which no table describes: two branches away, and then the parent's return.
 * The second leads to the child, whose stack is another. */
static const _Alignas(4) uint8_t clone_end[512] = {
#if defined(__x86_64__)
    0x7c, 0x02, /* jl parent */
    0x74, 0x01, /* jz child */
    0xc3,       /* parent: ret */
    0x58, 0xc3, /* child: pop %rax; ret */
#else
    0x4b, 0x00, 0x00, 0x54, /* b.lt parent */
    0x40, 0x00, 0x00, 0x54, /* b.eq child */
    0xc0, 0x03, 0x5f, 0xd6, /* parent: ret */
    0xff, 0x43, 0x00, 0x91, /* child: add sp, sp, #16 */
    0xc0, 0x03, 0x5f, 0xd6, /* ret */
#endif
};

TEST(a_scan_takes_the_same_path_wherever_the_code_is_loaded)
{
    enum { PLACES = 20000, STRIDE = MACHINE_PAGE_BYTES + (MACHINE_HAS_LINK_REGISTER ? 4 : 1) };
    for (uintptr_t i = 0; i < PLACES; i++) {
        uintptr_t place = 0x7f0000000000 + i * STRIDE;
        struct stack_window code = { place, place + sizeof clone_end,
                                     (uintptr_t)clone_end - place };
        unwind_saves saves;
        unwind_rule rule = scan_for_rule(&code, place, true, false, &saves);
        assert_true(rule != RULE_UNKNOWN);
        assert_int_equal(rule_cfa_offset(rule), MACHINE_HAS_LINK_REGISTER ? 0 : WORD_BYTES);
    }
}

static bool evaluate(const uint8_t *code, size_t size, uintptr_t *result)
{
    static const uintptr_t memory[] = { 0x1122334455667788, 42 };
    struct stack_window window = { 0x1000, 0x1010, (uintptr_t)memory - 0x1000 };
    struct unwind_frame frame = { .sp = 0x1000 };
    unwind_frame_set(&frame, 3, 100);
    return cfi_evaluate(cursor_over(code, size), &window, &frame, NULL, result);
}

#define CODE(...) (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })

TEST(expressions_compute_what_dwarf_defines)
{
    const struct {
        const uint8_t *code;
        size_t size;
        intptr_t result;
    } cases[] = {
        { CODE(0x70 + UNWIND_SP, 8, 0x06), 42 },                /* *(sp + 8) */
        { CODE(0x70 + UNWIND_SP, 0, 0x94, 2), 0x7788 },         /* two bytes at sp */
        { CODE(0x92, 3, 0x7f, 0x23, 5), 104 },                  /* r3 - 1 + 5 */
        { CODE(0x09, 0xf9, 0x32, 0x1b), -3 },                   /* -7 / 2 */
        { CODE(0x0b, 0x00, 0x80, 0x34, 0x26, 0x19), 2048 },     /* abs(-32768 >> 4) */
        { CODE(0x31, 0x32, 0x33, 0x17, 0x1c, 0x1e), -3 },       /* 3 * (1 - 2) after rot */
        { CODE(0x35, 0x37, 0x16, 0x14, 0x22, 0x1c), -5 },       /* 7 - (5 + 7) */
        { CODE(0x39, 0x31, 0x32, 0x2d, 0x28, 1, 0, 0x1f), 9 },  /* 1 < 2 skips the negation */
        { CODE(0x39, 0x31, 0x32, 0x2a, 0x28, 1, 0, 0x1f), -9 }, /* 1 >= 2 does not */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uintptr_t result = 0;
        assert_true(evaluate(cases[i].code, cases[i].size, &result));
        assert_int_equal(result, cases[i].result);
    }
}

TEST(expressions_that_cannot_be_computed_fail)
{
    uintptr_t result;
    assert_false(evaluate(CODE(0x31, 0x30, 0x1b), &result));             /* 1 / 0 */
    assert_false(evaluate(CODE(0x2f, 0xfd, 0xff), &result));             /* an endless loop */
    assert_false(evaluate(CODE(0x31, 0x12, 0x2f, 0xfc, 0xff), &result)); /* endless pushes */
    assert_false(evaluate(CODE(0x22), &result));                         /* nothing to add */
    assert_false(evaluate(CODE(0x74, 0), &result));                      /* an unknown register */
    assert_false(evaluate(CODE(0x31, 0x06), &result));                   /* unreadable memory */
}

TEST(a_slot_made_of_halves_of_two_writes_matches_no_key)
{
    struct unwind_cache *cache = own_unwinder.cache;
    struct cache_slot *slot = cache_set(cache, 0);
    uint64_t value;
    for (uint64_t other_value = 0; other_value < 256; other_value++) {
        memset(slot, 0, CACHE_WAYS * sizeof *slot);
        cache_put(cache, 0, frame_native(1, 0), 256);
        assert_true(cache_get(cache, 0, frame_native(1, 0), &value));
        assert_int_equal(value, 256);
        slot->value = other_value;
        for (uintptr_t address = 0; address < 1024; address++)
            assert_false(cache_get(cache, 0, frame_native(1, address), &value));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_of_libc_and_libstdcxx_is_as_readelf_has_it),
        cmocka_unit_test(scanning_libc_finds_what_its_tables_say),
        cmocka_unit_test(a_scan_takes_the_same_path_wherever_the_code_is_loaded),
        cmocka_unit_test(expressions_compute_what_dwarf_defines),
        cmocka_unit_test(expressions_that_cannot_be_computed_fail),
        cmocka_unit_test(a_slot_made_of_halves_of_two_writes_matches_no_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
