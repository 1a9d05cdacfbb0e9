/* Runs are paired from the root, because at the leaf one list may be a step ahead of the other.
 * Beyond a gap, only the leaf is left to count from. */
#include "agent/ruby/merge.h"

#include <stdatomic.h>

#include "common/base/hash.h"

struct merger {
    struct ruby_merge left; /* what has not been written yet */
    frame_word *next;
};

static bool is_gap(frame_word word)
{
    return word == frame_pseudo(PSEUDO_OMITTED) || word == frame_pseudo(PSEUDO_TRUNCATED);
}

/* The native frame `ahead` places on, or 0 past the leaf. */
static frame_word native_at(const struct merger *merger, size_t ahead)
{
    size_t count = merger->left.native_count;
    return ahead < count ? merger->left.native[count - 1 - ahead].word : 0;
}

static void take_natives(struct merger *merger, size_t count)
{
    while (count-- > 0)
        *merger->next++ = merger->left.native[--merger->left.native_count].word;
}

/* Takes one, and returns whether it begins a run. */
static bool take_native_is_exec(struct merger *merger)
{
    take_natives(merger, 1);
    return ruby_range_holds(merger->left.exec, merger->next[-1]);
}

static void take_ruby(struct merger *merger)
{
    *merger->next++ = *merger->left.ruby++;
    merger->left.placings++;
    merger->left.ruby_count--;
}

static bool ruby_is_at_gap(const struct merger *merger)
{
    return merger->left.ruby_count > 0 && is_gap(*merger->left.ruby);
}

static bool run_goes_on(const struct merger *merger)
{
    return merger->left.ruby_count > 0 && !merger->left.placings->starts_run &&
           !ruby_is_at_gap(merger);
}

static bool ends_native_run(const struct merger *merger, frame_word word)
{
    return !word || is_gap(word) || ruby_range_holds(merger->left.exec, word);
}

static bool is_in_vm(const struct merger *merger, frame_word word)
{
    return word >> FRAME_MODULE_SHIFT == merger->left.exec.start >> FRAME_MODULE_SHIFT;
}

static _Atomic frame_word *call_site_slot(const struct merger *merger, frame_word word)
{
    return &merger->left.call_sites->words[hash_word(word) % RUBY_CALL_SITE_SLOTS];
}

static bool is_call_site(const struct merger *merger, frame_word word)
{
    return atomic_load_explicit(call_site_slot(merger, word), memory_order_relaxed) == word;
}

static bool is_function_of(const struct ruby_placing *placing, frame_word word)
{
    return word - placing->function < placing->function_size;
}

static void take_c_method(struct merger *merger)
{
    const struct ruby_placing *placing = merger->left.placings;
    size_t after_site = 0;
    size_t ahead = 0;
    frame_word word;
    for (; !ends_native_run(merger, word = native_at(merger, ahead)); ahead++) {
        if (is_function_of(placing, word))
            break;
        if (placing->function && !after_site && is_call_site(merger, word))
            after_site = ahead + 1;
    }
    bool is_found = is_function_of(placing, word);
    frame_word site = is_found && ahead > 0 ? native_at(merger, ahead - 1) : 0;
    if (is_in_vm(merger, site) && !is_call_site(merger, site))
        atomic_store_explicit(call_site_slot(merger, site), site, memory_order_relaxed);
    take_natives(merger, is_found ? ahead : after_site);
    take_ruby(merger);
    take_natives(merger, is_found);
}

static bool is_written_in_ruby(const struct ruby_merge *merge, size_t index)
{
    return !merge->placings[index].function && ruby_word_role(merge->ruby[index]) != RUBY_ROLE_GC;
}

/* Takes the frames up to the interpreter's or the JIT's, and returns the latter's address. */
static uintptr_t take_way_to_code(struct merger *merger, const struct ruby_placing *c_method)
{
    frame_word word;
    for (size_t ahead = 0; !ends_native_run(merger, word = native_at(merger, ahead));) {
        if (c_method && is_function_of(c_method, word))
            break;
        if (frame_kind_of(word) == FRAME_GENERATED) {
            take_natives(merger, ahead);
            /* ZJIT has a native frame for each method. */
            for (; frame_kind_of(native_at(merger, 0)) == FRAME_GENERATED;
                 merger->left.native_count--)
                word = native_at(merger, 0);
            return frame_payload(word);
        }
        if (!is_in_vm(merger, word) || (c_method && is_call_site(merger, word) &&
                                        !ruby_range_holds(merger->left.interpreter, word)))
            break;
        ahead++;
        if (ruby_range_holds(merger->left.interpreter, word)) {
            take_natives(merger, ahead);
            ahead = 0;
        }
    }
    return 0;
}

/* Takes the rest of a run's Ruby frames, of which the next `count` are known to be written in Ruby.
 */
static void take_methods(struct merger *merger, size_t count)
{
    const struct ruby_merge *left = &merger->left;
    while (count < left->ruby_count && !left->placings[count].starts_run &&
           !is_gap(left->ruby[count]) && is_written_in_ruby(left, count))
        count++;
    bool has_c_method = count < left->ruby_count && left->placings[count].function;
    const struct ruby_placing *c_method = has_c_method ? &left->placings[count] : NULL;
    bool is_cut = count < left->ruby_count && is_gap(left->ruby[count]);
    uintptr_t compiled = count > 0 && !is_cut ? take_way_to_code(merger, c_method) : 0;
    while (count-- > 0)
        take_ruby(merger);
    if (compiled)
        *merger->next++ = ruby_word_compiled(compiled);
    while (run_goes_on(merger))
        take_c_method(merger);
}

/* Returns whether it stopped at a gap. */
static bool pair_runs(struct merger *merger)
{
    while (merger->left.native_count > 0) {
        if (ruby_is_at_gap(merger) || is_gap(native_at(merger, 0)))
            return true;
        if (!take_native_is_exec(merger))
            continue;
        if (merger->left.ruby_count > 0)
            take_methods(merger, 1);
        else
            take_way_to_code(merger, NULL); /* drops JIT code whose method has just returned */
    }
    return false;
}

/* Moves past the gaps, and then on until both lists have as many runs left. */
static void align_with_leaf(struct merger *merger)
{
    const struct ruby_merge *left = &merger->left;
    size_t native_beyond = 0;
    size_t execs = 0;
    for (; native_beyond < left->native_count && !is_gap(left->native[native_beyond].word);
         native_beyond++)
        execs += ruby_range_holds(left->exec, left->native[native_beyond].word);
    size_t ruby_beyond = 0;
    size_t runs = 0;
    for (size_t i = left->ruby_count; i-- > 0 && !is_gap(left->ruby[i]); ruby_beyond++)
        runs += left->placings[i].starts_run;

    take_natives(merger, left->native_count - native_beyond);
    while (left->ruby_count > ruby_beyond)
        take_ruby(merger);
    while (execs > runs)
        execs -= take_native_is_exec(merger);
    for (; runs > execs; take_ruby(merger))
        runs -= left->placings->starts_run;
    take_methods(merger, 0);
}

size_t ruby_merge(const struct ruby_merge *merge, frame_word *merged)
{
    struct merger merger = { *merge, merged };
    /* C may call methods that are written in C before any run has begun. */
    if (!is_gap(native_at(&merger, 0))) {
        while (run_goes_on(&merger) && merger.left.native_count > 0 &&
               !is_in_vm(&merger, native_at(&merger, 0)) && !is_gap(native_at(&merger, 0)))
            take_natives(&merger, 1);
        take_methods(&merger, 0);
    }
    if (pair_runs(&merger)) {
        align_with_leaf(&merger);
        pair_runs(&merger);
    }
    while (merger.left.ruby_count > 0)
        take_ruby(&merger);
    return (size_t)(merger.next - merged);
}
