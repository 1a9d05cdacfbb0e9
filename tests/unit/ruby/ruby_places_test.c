/* Stacks are written root first, a letter a frame.
 *
 *     native   m main   x vm_exec   i vm_exec_core   s a call site   v other code of the VM
 *              j generated code   f g h functions of methods in C   l a library
 *              k the caller of methods in C that the start-up check found
 *     Ruby     A-E begin a run   a-e do not   F G H methods in C
 *     either   . frames omitted   ? truncated
 *
 * In the result, + is the address of compiled code. */
#include <ctype.h>
#include <string.h>

#include "common/ruby/places.h"
#include "support/unit.h"

enum { MAX_FRAMES = 64, FUNCTION_BYTES = 0x100, VM = 1, OTHER_MODULE = 2 };

static struct ruby_call_sites call_sites;

static frame_word native_word(char letter)
{
    if (letter == '.' || letter == '?')
        return frame_pseudo(letter == '.' ? PSEUDO_OMITTED : PSEUDO_TRUNCATED);
    if (letter == 'j')
        return frame_make(FRAME_GENERATED, 0x7000);
    return frame_native(strchr("ml", letter) ? OTHER_MODULE : VM, letter * FUNCTION_BYTES);
}

static frame_word word_of_ruby(char letter)
{
    if (letter == '.')
        return native_word(letter);
    return ruby_word(RUBY_ROLE_METHOD, letter, 0);
}

static char letter_of(frame_word word)
{
    switch (frame_kind_of(word)) {
    case FRAME_RUBY:
        return ruby_word_role(word) == RUBY_ROLE_COMPILED ? '+' : (char)ruby_word_number(word);
    case FRAME_NATIVE:
        return (char)(frame_native_address(word) / FUNCTION_BYTES);
    case FRAME_GENERATED:
        return 'j';
    default:
        return word == native_word('.') ? '.' : '?';
    }
}

static const char *merged_with(uint32_t exec_bytes, const char *native, const char *ruby)
{
    static struct weave_storage storage;
    struct weave weave = { &storage };
    struct walked_frame walked[MAX_FRAMES];
    struct ruby_placing placings[MAX_FRAMES];
    frame_word words[STACK_MAX_FRAMES];
    size_t native_count = strlen(native);
    size_t ruby_count = strlen(ruby);
    for (size_t i = 0; i < native_count; i++)
        walked[native_count - 1 - i].word = native_word(native[i]);
    for (size_t i = ruby_count; i-- > 0;) {
        bool is_in_c = strchr("FGH", ruby[i]);
        weave_prepend(&weave, word_of_ruby(ruby[i]));
        placings[i] =
            (struct ruby_placing){ is_in_c ? native_word((char)tolower(ruby[i])) : 0,
                                   is_in_c ? FUNCTION_BYTES : 0, strchr("ABCDE", ruby[i]) != NULL };
    }
    struct ruby_places places = { walked,
                                  native_count,
                                  storage.frames + weave_room(&weave),
                                  placings,
                                  ruby_count,
                                  { native_word('x'), exec_bytes },
                                  { native_word('i'), FUNCTION_BYTES },
                                  { native_word('k'), FUNCTION_BYTES },
                                  &call_sites };
    ruby_places_find(&places, &weave);
    static char letters[2 * MAX_FRAMES + 1];
    size_t count = weave_splice(&weave, &(struct walk){ walked, .count = native_count }, words);
    for (size_t i = 0; i < count; i++)
        letters[i] = letter_of(words[i]);
    letters[count] = '\0';
    return letters;
}

static const char *merged(const char *native, const char *ruby)
{
    return merged_with(FUNCTION_BYTES, native, ruby);
}

TEST(methods_follow_the_interpreter_and_precede_their_functions)
{
    assert_string_equal(merged("mxi", "Aab"), "mxiAab");
    assert_string_equal(merged("mxivsfvxivsgl", "AaFBG"), "mxiAavsFfvxiBvsGgl");
    assert_string_equal(merged("mxisflvgv", "AFG"), "mxiAsFflvGgv");
}

TEST(compiled_code_becomes_an_address_of_its_method)
{
    assert_string_equal(merged("mxivjv", "Aab"), "mxivAab+v");
    assert_string_equal(merged("mxjjjfxj", "AabFB"), "mxAab+FfxB+");
}

TEST(code_that_a_library_generated_stays_a_frame)
{
    assert_string_equal(merged("mxisflj", "AF"), "mxiAsFflj");
}

TEST(a_method_whose_function_is_gone_follows_a_known_call_site)
{
    call_sites = (struct ruby_call_sites){ 0 };
    assert_string_equal(merged("mxivsl", "AG"), "mxiAGvsl");
    merged("mxisf", "AF");
    assert_string_equal(merged("mxivsl", "AG"), "mxiAvsGl");
    assert_string_equal(merged("mxivkl", "AG"), "mxiAvkGl");
}

TEST(either_list_may_be_a_step_ahead_at_the_leaf)
{
    assert_string_equal(merged("mxisfv", "AFB"), "mxiAsFfvB");
    assert_string_equal(merged("mxisfxj", "AF"), "mxiAsFfx");
}

TEST(without_the_address_of_vm_exec_ruby_frames_follow_all_native_ones)
{
    assert_string_equal(merged_with(0, "mxisfxi", "AFB"), "mxisfxiAFB");
}

TEST(beyond_a_gap_runs_are_counted_from_the_leaf)
{
    assert_string_equal(merged("?vxisfxi", "AaBbCFD"), "?AaBbvxiCsFfxiD");
    assert_string_equal(merged("mxi.xi", "ABCD"), "mxiA.BCxiD");
    assert_string_equal(merged("mxivxivxivxi", "Aa.cD"), "mxAa.ivxivxicvxiD");
}

static size_t count_of(const char *text, const char *letters)
{
    size_t count = 0;
    for (; *text; text++)
        count += strchr(letters, *text) != NULL;
    return count;
}

static void fill(char *text, const char *letters, uint64_t *seed)
{
    size_t size = 1 + random_below(seed, MAX_FRAMES - 1);
    for (size_t i = 0; i < size; i++)
        text[i] = letters[random_below(seed, strlen(letters))];
    if (random_below(seed, 2))
        text[random_below(seed, size)] = '.';
    text[size] = '\0';
}

static void assert_in_order(const char *part, const char *whole)
{
    for (; *part; part++) {
        if (*part == 'j')
            continue;
        whole = strchr(whole, *part);
        assert_non_null(whole);
        whole++;
    }
}

TEST(any_two_lists_keep_their_frames_and_their_order)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char native[MAX_FRAMES];
        char ruby[MAX_FRAMES];
        fill(native, "mxxiisvjfgl", &seed);
        fill(ruby, "ABabFGH", &seed);
        const char *result = merged(native, ruby);
        assert_in_order(native, result);
        assert_in_order(ruby, result);
        assert_int_equal(strlen(result) - count_of(result, "j+"),
                         strlen(native) - count_of(native, "j") + strlen(ruby));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(methods_follow_the_interpreter_and_precede_their_functions),
        cmocka_unit_test(compiled_code_becomes_an_address_of_its_method),
        cmocka_unit_test(code_that_a_library_generated_stays_a_frame),
        cmocka_unit_test(a_method_whose_function_is_gone_follows_a_known_call_site),
        cmocka_unit_test(either_list_may_be_a_step_ahead_at_the_leaf),
        cmocka_unit_test(without_the_address_of_vm_exec_ruby_frames_follow_all_native_ones),
        cmocka_unit_test(beyond_a_gap_runs_are_counted_from_the_leaf),
        cmocka_unit_test(any_two_lists_keep_their_frames_and_their_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
