/* What the memo takes for proven, on a stack that is made by hand. */
#include "common/ruby/memo.h"

#include <stdlib.h>

#include "support/unit.h"

enum { FRAME_BYTES = sizeof(struct ruby_control_frame), ISEQ = 0x10000, METHOD = 0x20000 };

/* From the root: a method, a block of it, and the top frame. */
static struct {
    struct ruby_environment method, block;
    struct ruby_control_frame top, of_block, of_method;
} stack;
static struct ruby_environment on_heap[2];
static struct ruby_memo memo;
static struct ruby_reader reader;

/* Returns how many of the two frames below the top had to be named. */
static int sample(bool are_old)
{
    struct ruby_target target = { .layout.frame_bytes = FRAME_BYTES };
    struct ruby_context context = { (uintptr_t)&stack, sizeof stack / sizeof(ruby_value),
                                    (uintptr_t)&stack.top };
    struct ruby_frames frames;
    ruby_frames_open(&frames, &target, NULL, &context, &stack);
    ruby_memo_check(&memo, &reader, &frames);
    assert_null(ruby_memo_at(&memo, &frames, 0));
    int named = 0;
    for (size_t i = 1; i < frames.count; i++) {
        struct ruby_memo_frame *kept = ruby_memo_at(&memo, &frames, i);
        struct ruby_naming naming = { .word = i, .is_proven = true, .is_old = are_old };
        named += !kept->word;
        if (!kept->word)
            ruby_memo_keep(kept, &reader, &naming, (struct ruby_placing){ 0 });
    }
    return named;
}

static int set_up(void **state)
{
    (void)state;
    memset(&memo, 0, sizeof memo);
    reader = (struct ruby_reader){ .cache = calloc(1, RUBY_METHOD_CACHE_BYTES),
                                   .moment = { .generation = 5, .old_generation = 5 },
                                   .spool = 1 };
    stack.method =
        (struct ruby_environment){ METHOD, 0, RUBY_FRAME_METHOD | RUBY_FRAME_IS_OUTERMOST };
    stack.block =
        (struct ruby_environment){ 0, (uintptr_t)&stack.method.flags | 1, RUBY_FRAME_BLOCK };
    stack.of_method = (struct ruby_control_frame){ .pc = 8,
                                                   .iseq = ISEQ,
                                                   .environment = (uintptr_t)&stack.method.flags };
    stack.of_block = (struct ruby_control_frame){ .pc = 16,
                                                  .iseq = ISEQ + 40,
                                                  .environment = (uintptr_t)&stack.block.flags };
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    free(reader.cache);
    return 0;
}

TEST(only_a_frame_whose_words_have_changed_is_named_again)
{
    assert_int_equal(sample(false), 2);
    assert_int_equal(sample(false), 0);
    stack.of_method.pc += 8;
    assert_int_equal(sample(false), 1);
    stack.of_block.iseq += 40;
    assert_int_equal(sample(false), 1);
    stack.block.flags |= RUBY_FRAME_STARTS_RUN;
    assert_int_equal(sample(false), 1);
    stack.method.method += 40; /* which is the block's too */
    assert_int_equal(sample(false), 2);
    reader.spool++;
    assert_int_equal(sample(false), 2);
}

TEST(young_objects_last_until_any_collection_and_old_ones_until_a_major_one)
{
    sample(false);
    reader.moment.generation++;
    assert_int_equal(sample(true), 2);
    reader.moment.generation++;
    assert_int_equal(sample(true), 0);
    reader.moment.old_generation = ++reader.moment.generation;
    assert_int_equal(sample(true), 2);
    reader.moment = (struct ruby_moment){ .generation = reader.moment.generation + 1 };
    assert_int_equal(sample(true), 2);
}

TEST(an_environment_on_the_heap_counts_as_young)
{
    stack.block.outer = (uintptr_t)&on_heap[0].flags | 1;
    sample(true);
    assert_int_equal(sample(true), 0);
    reader.moment.generation++;
    assert_int_equal(sample(true), 1);
    stack.block.outer = (uintptr_t)&on_heap[1].flags | 1;
    assert_int_equal(sample(true), 1);
}

TEST(a_torn_frame_is_never_kept)
{
    stack.block.flags = 0;
    sample(true);
    assert_int_equal(sample(true), 1);
}

#define WITH_STACK(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_STACK(only_a_frame_whose_words_have_changed_is_named_again),
        WITH_STACK(young_objects_last_until_any_collection_and_old_ones_until_a_major_one),
        WITH_STACK(an_environment_on_the_heap_counts_as_young),
        WITH_STACK(a_torn_frame_is_never_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
