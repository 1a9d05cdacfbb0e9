/* Walks with a memo against walks without, on seeded stacks that return and are entered again. */
#include <alloca.h>

#include "own_process.h"
#include "support/unit.h"

#define APART __attribute__((noinline))
/* Keeps the call from becoming a jump, and the compiler from merging equal functions. */
#define STAY(number) __asm__ volatile("" : : "r"(number) : "memory")

enum { ROOM = 2048, DEEPEST = 600, STACKS = 3000 };

static struct walk_memo memo;
static uint8_t route[DEEPEST];
static size_t route_size;

APART static void compare_walks(void)
{
    static struct walked_frame frames[2][ROOM];
    struct walk fresh = { frames[0], ROOM, ROOM };
    struct walk reused = { frames[1], ROOM, ROOM, .memo = &memo };
    struct unwind_frame start;
    unwind_frame_here(&start);
    struct stack_window window = own_window(start.sp);
    unwind_walk(&own_unwinder, &window, &start, &fresh);
    unwind_walk(&own_unwinder, &window, &start, &reused);
    assert_true(fresh.count > route_size);
    assert_int_not_equal(frames[0][fresh.count - 1].word, frame_pseudo(PSEUDO_TRUNCATED));
    assert_int_equal(reused.count, fresh.count);
    assert_memory_equal(frames[1], frames[0], fresh.count * sizeof frames[0][0]);
}

static void (*const levels[6])(size_t depth);

#define DESCEND(depth) ((depth) < route_size ? levels[route[depth]]((depth) + 1) : compare_walks())

/* Twins have frames of one size, so each puts other contents at the other's addresses. */
#define LEVEL(name, number, bytes)             \
    APART static void name(size_t depth)       \
    {                                          \
        volatile char *locals = alloca(bytes); \
        locals[0] = number;                    \
        DESCEND(depth);                        \
        STAY(locals[0]);                       \
    }

LEVEL(growing, 0, 16 + route_size % 3 * 16)
LEVEL(growing_twin, 1, 16 + route_size % 3 * 16)

#define FIXED_LEVEL(name, number, bytes) \
    APART static void name(size_t depth) \
    {                                    \
        volatile char locals[bytes];     \
        locals[0] = number;              \
        DESCEND(depth);                  \
        STAY(locals[0]);                 \
    }

FIXED_LEVEL(small, 2, 16)
FIXED_LEVEL(small_twin, 3, 16)
FIXED_LEVEL(large, 4, 80)
FIXED_LEVEL(large_twin, 5, 80)

static void (*const levels[6])(size_t depth) = { growing,    growing_twin, small,
                                                 small_twin, large,        large_twin };

TEST(a_memo_never_changes_a_walk)
{
    own_list_modules();
    uint64_t seed = 16;
    for (size_t i = 0; i < STACKS; i++) {
        if (i % 4 == 0)
            route_size = 1 + random_below(&seed, i % 200 == 0 ? DEEPEST : 40);
        for (size_t changes = random_below(&seed, 4); changes > 0; changes--)
            route[random_below(&seed, route_size)] = (uint8_t)random_below(&seed, COUNT_OF(levels));
        DESCEND(0);
    }
    size_t filled = 0;
    for (size_t i = 0; i < COUNT_OF(memo.slots); i++)
        filled += memo.slots[i].word != 0;
    assert_true(filled >= COUNT_OF(levels) / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(a_memo_never_changes_a_walk) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
