#include "tool/disasm/listing.h"

#include "support/unit.h"
#include "tool/disasm/capture.h"
#include "tool/model/builder.h"

enum { LINE_COUNT = 4, DEEPEST = 7 };

/* divsd xmm0, xmm1; dec ecx; jnz to the start; call 0x2000; ret */
static const uint8_t loop[] = "\xf2\x0f\x5e\xc1\xff\xc9\x75\xf8\xe8\xf3\x0f\x00\x00\xc3";

static struct profile *create_profile(void)
{
    struct profile *profile = builder_create();
    profile->architecture = ARCHITECTURE_X86_64;
    builder_metric(profile, "samples", "count", 0);
    return profile;
}

static function_id add_function(struct profile *profile, const char *name, enum function_kind kind)
{
    return builder_function(profile,
                            (struct function){ builder_string(profile, name),
                                               .file = builder_string(profile, "no such file"),
                                               .kind = kind });
}

static stack_id push(struct profile *profile, stack_id parent, struct frame frame)
{
    return builder_stack(profile, parent, builder_frame(profile, frame));
}

static void add_sample(struct profile *profile, stack_id stack, int64_t value)
{
    builder_add_to_sample(profile, builder_sample(profile, (struct sample){ stack }), 0, value);
}

static void assert_cost(struct listing_cost cost, int64_t self, int64_t total)
{
    assert_int_equal(cost.self, self);
    assert_int_equal(cost.total, total);
}

/* Adds a random stack of two functions, and its costs to those expected of the first. */
static void add_random_stack(struct profile *profile, uint64_t *seed, struct listing_cost *expected)
{
    int64_t value = 1 + (int64_t)random_below(seed, 9);
    bool is_on_stack[LINE_COUNT + 1] = { false };
    stack_id stack = 0;
    struct frame frame = { 0 };
    for (uint64_t depth = 1 + random_below(seed, DEEPEST); depth > 0; depth--) {
        frame = (struct frame){ .function = 1 + random_below(seed, 2),
                                .line = 1 + random_below(seed, LINE_COUNT) };
        is_on_stack[frame.line] |= frame.function == 1;
        is_on_stack[0] |= frame.function == 1;
        stack = push(profile, stack, frame);
    }
    add_sample(profile, stack, value);
    for (size_t line = 0; line <= LINE_COUNT; line++) {
        expected[line].total += is_on_stack[line] ? value : 0;
        expected[line].self += frame.function == 1 && (line == 0 || line == frame.line) ? value : 0;
    }
}

TEST(recursion_counts_once_in_each_line_and_in_the_whole)
{
    for (uint64_t round = 0, seed = 1; round < 50; round++) {
        struct profile *profile = create_profile();
        add_function(profile, "first", FUNCTION_INTERPRETED);
        add_function(profile, "second", FUNCTION_INTERPRETED);
        struct listing_cost expected[LINE_COUNT + 1] = { { 0 } };
        for (int i = 0; i < 100; i++)
            add_random_stack(profile, &seed, expected);
        struct sources *sources = sources_create(profile);
        struct listing *listing = listing_create(profile, sources, 1, 0, false);
        assert_cost(listing->cost, expected[0].self, expected[0].total);
        assert_int_equal(listing->files.items[0].lines.count, LINE_COUNT);
        VECTOR_EACH(&listing->files.items[0].lines, line)
            assert_cost(line->cost, expected[line->number].self, expected[line->number].total);
        listing_free(listing);
        sources_free(sources);
        profile_free(profile);
    }
}

TEST(compiled_ruby_has_instructions_and_an_interpreted_rest)
{
    struct profile *profile = create_profile();
    function_id method = add_function(profile, "Grid#step", FUNCTION_INTERPRETED);
    function_id callee = add_function(profile, "Grid#cell", FUNCTION_INTERPRETED);
    VECTOR_PUSH(&profile->code, (struct code){ method, 0x1000, loop, sizeof loop - 1 });
    VECTOR_PUSH(&profile->code, (struct code){ callee, 0x2000, loop, sizeof loop - 1 });
    add_sample(profile, push(profile, 0, (struct frame){ method, .line = 3, .address = 0x1004 }),
               60);
    add_sample(profile, push(profile, 0, (struct frame){ method, .line = 3 }), 10);
    stack_id call = push(profile, 0, (struct frame){ method, .line = 4, .address = 0x100c });
    add_sample(profile, push(profile, call, (struct frame){ callee }), 30);
    struct symbolizer *symbolizer = symbolizer_create(profile);
    capture_code(profile, symbolizer, CAPTURE_ALL);
    symbolizer_free(symbolizer);

    struct sources *sources = sources_create(profile);
    struct listing *listing = listing_create(profile, sources, method, 0, true);
    const struct listing_instruction *instructions = listing->instructions.items;
    assert_int_equal(listing->instructions.count, 5);
    assert_int_equal(instructions[0].delay, DELAY_DIVISION);
    assert_cost(instructions[1].cost, 60, 60);
    assert_int_equal(instructions[1].line, 3);
    assert_int_equal(instructions[2].jump, 0);
    assert_cost(instructions[3].cost, 0, 30);
    assert_string_equal(instructions[3].target_name, "Grid#cell");
    assert_cost(listing->without_instruction, 10, 10);
    listing_free(listing);
    sources_free(sources);
    profile_free(profile);
}

TEST(a_division_is_blamed_round_its_loop_but_not_past_a_way_around_it)
{
    /* divsd; addsd; jne the first nop. In the second, "je" leads past the division. */
    static const uint8_t always[] = "\x90\x90\xf2\x0f\x5e\xc1\xf2\x0f\x58\xd0\x75\xf4";
    static const uint8_t rarely[] = "\x74\x04\xf2\x0f\x5e\xc1\xf2\x0f\x58\xd0\x75\xf4";
    struct profile *profile = create_profile();
    function_id first = add_function(profile, "always", FUNCTION_GENERATED);
    function_id second = add_function(profile, "rarely", FUNCTION_GENERATED);
    VECTOR_PUSH(&profile->code, (struct code){ first, 0x1000, always, sizeof always - 1 });
    VECTOR_PUSH(&profile->code, (struct code){ second, 0x2000, rarely, sizeof rarely - 1 });
    add_sample(profile, push(profile, 0, (struct frame){ first, .address = 0x1001 }), 30);
    add_sample(profile, push(profile, 0, (struct frame){ first, .address = 0x100a }), 70);
    add_sample(profile, push(profile, 0, (struct frame){ second, .address = 0x200a }), 100);

    struct sources *sources = sources_create(profile);
    struct listing *listing = listing_create(profile, sources, first, 0, true);
    assert_int_equal(listing->instructions.items[2].blamed, 100);
    assert_ptr_equal(listing->instructions.items[1].waits_for, &listing->instructions.items[2]);
    listing_free(listing);
    listing = listing_create(profile, sources, second, 0, true);
    assert_int_equal(listing->instructions.items[1].delay, DELAY_NONE);
    listing_free(listing);
    sources_free(sources);
    profile_free(profile);
}

TEST(an_inlined_function_has_only_its_own_instructions)
{
    struct profile *profile = create_profile();
    function_id host = add_function(profile, "host", FUNCTION_NATIVE);
    function_id guest = add_function(profile, "guest", FUNCTION_NATIVE);
    stack_id in_host = push(profile, 0, (struct frame){ host, .line = 20 });
    stack_id in_guest =
        push(profile, in_host, (struct frame){ guest, .line = 5, .is_inlined = true });
    const struct code_line lines[] = { { 0x1000, in_host },
                                       { 0x1004, in_guest },
                                       { 0x1006, in_host } };
    VECTOR_PUSH(&profile->code,
                (struct code){ host, 0x1000, loop, sizeof loop - 1, lines, COUNT_OF(lines) });
    stack_id outer = push(profile, 0, (struct frame){ host, .line = 20, .address = 0x1004 });
    add_sample(profile,
               push(profile, outer,
                    (struct frame){ guest, .line = 5, .address = 0x1004, .is_inlined = true }),
               7);

    struct sources *sources = sources_create(profile);
    struct listing *listing = listing_create(profile, sources, guest, 0, true);
    assert_int_equal(listing->instructions.count, 1);
    assert_string_equal(listing->instructions.items[0].text, "dec ecx");
    assert_int_equal(listing->instructions.items[0].starts_code_of, host);
    assert_cost(listing->instructions.items[0].cost, 7, 7);
    listing_free(listing);

    listing = listing_create(profile, sources, host, 0, true);
    assert_cost(listing->files.items[0].lines.items[0].cost, 0, 7);
    assert_cost(listing->instructions.items[1].cost, 7, 7);
    listing_free(listing);
    sources_free(sources);
    profile_free(profile);
}

TEST(code_that_was_replaced_is_pointed_out)
{
    struct profile *profile = create_profile();
    function_id function = add_function(profile, "kernel", FUNCTION_GENERATED);
    add_sample(profile, push(profile, 0, (struct frame){ function, .address = 0x1000 }), 1);
    struct sources *sources = sources_create(profile);
    for (size_t copies = 1; copies <= 3; copies++) {
        VECTOR_PUSH(&profile->code,
                    (struct code){ function, 0x1000, copies < 3 ? loop : loop + 4, 4 });
        struct listing *listing = listing_create(profile, sources, function, 0, true);
        assert_int_equal(listing->has_replaced_code, copies == 3);
        assert_int_equal(listing->instructions.count, copies < 3 ? 1 : 3);
        listing_free(listing);
    }
    sources_free(sources);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recursion_counts_once_in_each_line_and_in_the_whole),
        cmocka_unit_test(compiled_ruby_has_instructions_and_an_interpreted_rest),
        cmocka_unit_test(a_division_is_blamed_round_its_loop_but_not_past_a_way_around_it),
        cmocka_unit_test(an_inlined_function_has_only_its_own_instructions),
        cmocka_unit_test(code_that_was_replaced_is_pointed_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
