/* Stacks are written root first, a letter a frame. Native frames are in lower case. */
#include <string.h>

#include "common/weave/weave.h"
#include "support/unit.h"

static struct weave_storage storage;
static struct walked_frame walked[WEAVE_MAX_NATIVE_FRAMES];
static frame_word woven[STACK_MAX_FRAMES];

static void add(struct weave *weave, const char *frames, struct weave_run run)
{
    for (size_t i = strlen(frames); i-- > 0; run.count++)
        weave_prepend(weave, (frame_word)frames[i]);
    run.first = (uint16_t)weave_room(weave);
    weave_add_run(weave, run);
}

static const char *spliced(const struct weave *weave, const char *native)
{
    static char letters[STACK_MAX_FRAMES + 1];
    struct walk walk = { walked, .count = strlen(native) };
    for (size_t i = 0; i < walk.count; i++)
        walked[walk.count - 1 - i].word = (frame_word)native[i];
    size_t count = weave_splice(weave, &walk, woven);
    for (size_t i = 0; i < count; i++)
        letters[i] = (char)woven[i];
    letters[count] = '\0';
    return letters;
}

TEST(two_interpreters_share_a_stack)
{
    struct weave weave = { &storage };
    add(&weave, "AB", (struct weave_run){ .place = 2 });
    add(&weave, "C", (struct weave_run){ .place = 6 });
    add(&weave, "PQ", (struct weave_run){ .place = 4 });
    add(&weave, "R", (struct weave_run){ .place = 6 });
    assert_string_equal(spliced(&weave, "mxfpgxl"), "mxABfpPQgxCRl");
}

TEST(a_run_may_stand_in_for_native_frames)
{
    struct weave weave = { &storage };
    add(&weave, "A", (struct weave_run){ .place = 1, .replaced = 3, .last = '+' });
    add(&weave, "P", (struct weave_run){ .place = 2 });
    add(&weave, "", (struct weave_run){ .place = 9, .replaced = 9, .last = '*' });
    assert_string_equal(spliced(&weave, "mjjjf"), "mA+Pf*");
}

TEST(the_deepest_stack_leaves_room_for_one_more_frame)
{
    struct weave weave = { &storage };
    struct walk walk = { walked, .count = WEAVE_MAX_NATIVE_FRAMES };
    while (weave_room(&weave) > 0)
        add(&weave, "A", (struct weave_run){ .place = (uint16_t)weave.frame_count, .last = '+' });
    assert_int_equal(weave_splice(&weave, &walk, woven), STACK_MAX_FRAMES - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_interpreters_share_a_stack),
        cmocka_unit_test(a_run_may_stand_in_for_native_frames),
        cmocka_unit_test(the_deepest_stack_leaves_room_for_one_more_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
