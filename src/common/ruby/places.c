/* Runs are paired from the root, because at the leaf one list may be a step ahead of the other.
 * Beyond a gap, only the leaf is left to count from. */
#include "common/ruby/places.h"

#include <stdatomic.h>

#include "common/base/hash.h"

struct placer {
    struct ruby_places left; /* what has not been passed yet */
    size_t native_total;
    struct weave *weave;
    struct weave_run run; /* the Ruby frames that were taken since the last native one */
};

static bool is_gap(frame_word word)
{
    return word == frame_pseudo(PSEUDO_OMITTED) || word == frame_pseudo(PSEUDO_TRUNCATED);
}

/* The native frame `ahead` places on, or 0 past the leaf. */
static frame_word native_at(const struct placer *placer, size_t ahead)
{
    size_t count = placer->left.native_count;
    return ahead < count ? placer->left.native[count - 1 - ahead].word : 0;
}

/* Begins the next run after `count` more native frames. */
static void end_run(struct placer *placer, size_t count)
{
    struct weave_run *run = &placer->run;
    if (run->count > 0 || run->replaced > 0) {
        run->place = (uint16_t)(placer->native_total - placer->left.native_count);
        weave_add_run(placer->weave, *run);
        *run = (struct weave_run){ .first = run->first + run->count };
    }
    placer->left.native_count -= count;
}

static void take_natives(struct placer *placer, size_t count)
{
    if (count > 0)
        end_run(placer, count);
}

/* Takes one, and returns whether it begins a run of the interpreter. */
static bool take_native_is_exec(struct placer *placer)
{
    frame_word word = native_at(placer, 0);
    take_natives(placer, 1);
    return ruby_range_holds(placer->left.exec, word);
}

static void take_ruby(struct placer *placer, size_t count)
{
    placer->run.count += count;
    placer->left.ruby += count;
    placer->left.placings += count;
    placer->left.ruby_count -= count;
}

/* Leaves out the JIT's frames that come next, of which ZJIT has one for each method. */
static void replace_compiled(struct placer *placer)
{
    size_t count = 0;
    while (frame_kind_of(native_at(placer, count)) == FRAME_GENERATED)
        count++;
    if (placer->run.count > 0)
        placer->run.last = ruby_word_compiled(frame_payload(native_at(placer, count - 1)));
    placer->run.replaced = (uint16_t)count;
    end_run(placer, count);
}

static bool ruby_is_at_gap(const struct placer *placer)
{
    return placer->left.ruby_count > 0 && is_gap(*placer->left.ruby);
}

static bool run_goes_on(const struct placer *placer)
{
    return placer->left.ruby_count > 0 && !placer->left.placings->starts_run &&
           !ruby_is_at_gap(placer);
}

static bool ends_native_run(const struct placer *placer, frame_word word)
{
    return !word || is_gap(word) || ruby_range_holds(placer->left.exec, word);
}

static bool is_in_vm(const struct placer *placer, frame_word word)
{
    return word >> FRAME_MODULE_SHIFT == placer->left.exec.start >> FRAME_MODULE_SHIFT;
}

static _Atomic frame_word *call_site_slot(const struct placer *placer, frame_word word)
{
    return &placer->left.call_sites->words[hash_word(word) % RUBY_CALL_SITE_SLOTS];
}

static bool is_call_site(const struct placer *placer, frame_word word)
{
    return ruby_range_holds(placer->left.c_caller, word) ||
           atomic_load_explicit(call_site_slot(placer, word), memory_order_relaxed) == word;
}

static bool is_function_of(const struct ruby_placing *placing, frame_word word)
{
    return word - placing->function < placing->function_size;
}

static void take_c_method(struct placer *placer)
{
    const struct ruby_placing *placing = placer->left.placings;
    size_t after_site = 0;
    size_t ahead = 0;
    frame_word word;
    for (; !ends_native_run(placer, word = native_at(placer, ahead)); ahead++) {
        if (is_function_of(placing, word))
            break;
        if (placing->function && !after_site && is_call_site(placer, word))
            after_site = ahead + 1;
    }
    bool is_found = is_function_of(placing, word);
    frame_word site = is_found && ahead > 0 ? native_at(placer, ahead - 1) : 0;
    if (is_in_vm(placer, site) && !is_call_site(placer, site))
        atomic_store_explicit(call_site_slot(placer, site), site, memory_order_relaxed);
    take_natives(placer, is_found ? ahead : after_site);
    take_ruby(placer, 1);
    take_natives(placer, is_found);
}

/* Takes the frames up to the interpreter's or the JIT's, and returns whether the latter's is next.
 */
static bool take_way_to_code(struct placer *placer, const struct ruby_placing *c_method)
{
    frame_word word;
    for (size_t ahead = 0; !ends_native_run(placer, word = native_at(placer, ahead));) {
        if (c_method && is_function_of(c_method, word))
            break;
        if (frame_kind_of(word) == FRAME_GENERATED) {
            take_natives(placer, ahead);
            return true;
        }
        if (!is_in_vm(placer, word) || (c_method && is_call_site(placer, word) &&
                                        !ruby_range_holds(placer->left.interpreter, word)))
            break;
        ahead++;
        if (ruby_range_holds(placer->left.interpreter, word)) {
            take_natives(placer, ahead);
            ahead = 0;
        }
    }
    return false;
}

/* Takes the rest of a run's Ruby frames, of which the next `count` are known to be written in Ruby.
 */
static void take_methods(struct placer *placer, size_t count)
{
    const struct ruby_places *left = &placer->left;
    while (count < left->ruby_count && !left->placings[count].starts_run &&
           !is_gap(left->ruby[count]) && !left->placings[count].function)
        count++;
    bool has_c_method = count < left->ruby_count && left->placings[count].function;
    const struct ruby_placing *c_method = has_c_method ? &left->placings[count] : NULL;
    bool is_cut = count < left->ruby_count && is_gap(left->ruby[count]);
    bool is_compiled = count > 0 && !is_cut && take_way_to_code(placer, c_method);
    take_ruby(placer, count);
    if (is_compiled)
        replace_compiled(placer);
    while (run_goes_on(placer))
        take_c_method(placer);
}

/* Returns whether it stopped at a gap. */
static bool pair_runs(struct placer *placer)
{
    while (placer->left.native_count > 0) {
        if (ruby_is_at_gap(placer) || is_gap(native_at(placer, 0)))
            return true;
        if (!take_native_is_exec(placer))
            continue;
        if (placer->left.ruby_count > 0)
            take_methods(placer, 1);
        else if (take_way_to_code(placer, NULL))
            replace_compiled(placer); /* whose method has just returned */
    }
    return false;
}

/* Moves past the gaps, and then on until both lists have as many runs left. */
static void align_with_leaf(struct placer *placer)
{
    const struct ruby_places *left = &placer->left;
    size_t native_beyond = 0;
    size_t execs = 0;
    for (; native_beyond < left->native_count && !is_gap(left->native[native_beyond].word);
         native_beyond++)
        execs += ruby_range_holds(left->exec, left->native[native_beyond].word);
    size_t ruby_beyond = 0;
    size_t runs = 0;
    for (size_t i = left->ruby_count; i-- > 0 && !is_gap(left->ruby[i]); ruby_beyond++)
        runs += left->placings[i].starts_run;

    take_natives(placer, left->native_count - native_beyond);
    take_ruby(placer, left->ruby_count - ruby_beyond);
    while (execs > runs)
        execs -= take_native_is_exec(placer);
    for (; runs > execs; take_ruby(placer, 1))
        runs -= left->placings->starts_run;
    take_methods(placer, 0);
}

static void pair_all_runs(struct placer *placer)
{
    /* C may call methods that are written in C before any run has begun. */
    if (!is_gap(native_at(placer, 0))) {
        while (run_goes_on(placer) && placer->left.native_count > 0 &&
               !is_in_vm(placer, native_at(placer, 0)) && !is_gap(native_at(placer, 0)))
            take_natives(placer, 1);
        take_methods(placer, 0);
    }
    if (pair_runs(placer)) {
        align_with_leaf(placer);
        pair_runs(placer);
    }
}

void ruby_places_find(const struct ruby_places *places, struct weave *weave)
{
    struct placer placer = { *places, places->native_count, weave,
                             .run.first = (uint16_t)(places->ruby - weave->storage->frames) };
    if (places->exec.size > 0)
        pair_all_runs(&placer);
    take_natives(&placer, placer.left.native_count);
    take_ruby(&placer, placer.left.ruby_count);
    end_run(&placer, 0);
}
