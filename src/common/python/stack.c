#include "common/python/stack.h"

enum { MAX_NATIVE_FRAME_BYTES = 8 << 20 };

/* Frames and runs are gathered from the leaf. */
struct gatherer {
    const struct walk *walk;
    struct weave *weave;
    size_t native_index; /* of the last run's native frame */
    size_t loose_count;  /* frames since then */
    bool is_cut;
    size_t run_count;
    struct {
        uint16_t place;
        uint16_t count;
    } runs[WEAVE_MAX_FRAMES + 1];
};

static bool is_in_vm(struct python_native_stack native, size_t index)
{
    frame_word word = native.walk->frames[index].word;
    return frame_kind_of(word) == FRAME_NATIVE && frame_native_module(word) == native.vm_module;
}

bool python_stack_has_vm(struct python_native_stack native)
{
    for (size_t i = native.walk->count; i-- > 0;) {
        if (is_in_vm(native, i))
            return true;
    }
    return false;
}

/* What lies beyond a truncated walk goes after that mark, and what is on another stack, as the
 * caller of a coroutine is, before all. */
static size_t place_of(struct gatherer *gatherer, uintptr_t anchor)
{
    const struct walk *walk = gatherer->walk;
    for (size_t i = gatherer->native_index; i + 1 < walk->count; i++) {
        uintptr_t sp = walk->frames[i].sp;
        if (anchor >= sp && anchor < walk->frames[i + 1].sp &&
            (anchor - sp < MAX_NATIVE_FRAME_BYTES ||
             frame_kind_of(walk->frames[i].word) == FRAME_PSEUDO)) {
            gatherer->native_index = i;
            return walk->count - i;
        }
    }
    gatherer->native_index = walk->count;
    return walk->frames[walk->count - 1].word == frame_pseudo(PSEUDO_TRUNCATED);
}

static void end_run(struct gatherer *gatherer, size_t place)
{
    gatherer->runs[gatherer->run_count].place = (uint16_t)place;
    gatherer->runs[gatherer->run_count++].count = (uint16_t)gatherer->loose_count;
    gatherer->loose_count = 0;
}

static void add_frame(struct gatherer *gatherer, frame_word word)
{
    weave_prepend(gatherer->weave, word);
    gatherer->loose_count++;
}

/* Leaves out as many frames as keep the rest from fitting. */
static void skip_middle(struct gatherer *gatherer, struct python_frames *frames)
{
    struct python_frame frame;
    uintptr_t anchor;
    size_t left = 0;
    enum python_step step;
    for (struct python_frames ahead = *frames;
         (step = python_frames_next(&ahead, &frame, &anchor)) != PYTHON_STEP_END;)
        left += step != PYTHON_STEP_ANCHOR;
    if (left <= weave_room(gatherer->weave))
        return;
    add_frame(gatherer, frame_pseudo(PSEUDO_OMITTED));
    while (left > weave_room(gatherer->weave) &&
           (step = python_frames_next(frames, &frame, &anchor)) != PYTHON_STEP_END) {
        left -= step != PYTHON_STEP_ANCHOR;
        if (step == PYTHON_STEP_ANCHOR && gatherer->loose_count > 0)
            end_run(gatherer, place_of(gatherer, anchor));
    }
}

/* Returns the last anchor if no frames came with it, and otherwise 0. */
static uintptr_t gather(struct gatherer *gatherer, const struct python_reader *reader,
                        struct python_frames *frames)
{
    size_t half = weave_room(gatherer->weave) / 2;
    uintptr_t spare_anchor = 0;
    bool is_top = true;
    struct python_frame frame;
    uintptr_t anchor;
    for (enum python_step step;
         (step = python_frames_next(frames, &frame, &anchor)) != PYTHON_STEP_END;) {
        spare_anchor = step == PYTHON_STEP_ANCHOR && gatherer->loose_count == 0 ? anchor : 0;
        if (step == PYTHON_STEP_ANCHOR) {
            if (!spare_anchor)
                end_run(gatherer, place_of(gatherer, anchor));
            continue;
        }
        if (weave_room(gatherer->weave) == 0)
            break;
        gatherer->is_cut = step == PYTHON_STEP_CUT;
        frame_word word = step == PYTHON_STEP_FRAME
                              ? python_codes_word(reader, frame)
                              : frame_pseudo(gatherer->is_cut ? PSEUDO_TRUNCATED : PSEUDO_OMITTED);
        /* A top frame that makes no sense is being pushed or popped. */
        if (word == PYTHON_WORD_UNREADABLE && is_top) {
            python_frames_abandon_run(frames);
            word = 0;
        }
        is_top = false;
        if (!word)
            continue;
        add_frame(gatherer, word);
        if (half > 0 && weave_room(gatherer->weave) == half)
            skip_middle(gatherer, frames);
    }
    return spare_anchor;
}

/* Python 3.10 has its frames and their anchors on separate lists. A thread that is interrupted
 * between its changes to the two has one more of either at the top, so they pair from the root. */
static void pair_from_root(struct gatherer *gatherer, struct python_native_stack native,
                           uintptr_t spare_anchor)
{
    size_t count = native.walk->count;
    if (gatherer->loose_count == 1) {
        end_run(gatherer, 0);
        for (size_t i = gatherer->run_count - 1; i > 0; i--)
            gatherer->runs[i].place = gatherer->runs[i - 1].place;
        gatherer->runs[0].place = (uint16_t)count;
    } else if (spare_anchor && gatherer->run_count > 0) {
        /* That of a greenlet's root is not the interpreter's. */
        size_t place = place_of(gatherer, spare_anchor);
        if (place == 0 || !is_in_vm(native, count - place))
            return;
        for (size_t i = 0; i + 1 < gatherer->run_count; i++)
            gatherer->runs[i].place = gatherer->runs[i + 1].place;
        gatherer->runs[gatherer->run_count - 1].place = (uint16_t)place;
    }
}

/* The run in which a stack was cut has no anchor. Its place is at or outside the VM's next native
 * frame, so those outside that frame may be its callers or its callees. Gives their number. */
static uint16_t count_unplaced(const struct gatherer *gatherer, struct python_native_stack native)
{
    const struct walk *walk = native.walk;
    for (size_t i = gatherer->run_count ? gatherer->native_index + 1 : 0; i < walk->count; i++) {
        if (is_in_vm(native, i))
            return (uint16_t)(walk->count - 1 - i);
    }
    return walk->frames[walk->count - 1].word == frame_pseudo(PSEUDO_TRUNCATED);
}

/* Under -X perf, a trampoline with the function's name calls the interpreter. */
static void leave_out_trampoline(const struct walk *walk, size_t place, struct weave *weave)
{
    if (walk->has_generated && place >= 2 &&
        frame_kind_of(walk->frames[walk->count - place + 1].word) == FRAME_GENERATED)
        weave_add_run(weave, (struct weave_run){ .place = (uint16_t)(place - 2), .replaced = 1 });
}

/* From 3.13, the interpreter calls the code that its JIT has made for the top frame of a run, by
 * way of a stub. Gives the number of those native frames. */
static uint16_t count_compiled(const struct python_target *target,
                               struct python_native_stack native, size_t place)
{
    const struct walk *walk = native.walk;
    if (!walk->has_generated || !python_is_at_least(target, 13) || place == 0 ||
        !is_in_vm(native, walk->count - place))
        return 0;
    uint16_t count = 0;
    for (size_t i = walk->count - place;
         i-- > 0 && frame_kind_of(walk->frames[i].word) == FRAME_GENERATED;)
        count++;
    return count;
}

void python_stack_weave(const struct python_reader *reader, struct python_frames *frames,
                        struct python_native_stack native, struct weave *weave)
{
    struct gatherer gatherer;
    gatherer.walk = native.walk;
    gatherer.weave = weave;
    gatherer.native_index = gatherer.loose_count = gatherer.run_count = 0;
    gatherer.is_cut = false;
    uintptr_t spare_anchor = gather(&gatherer, reader, frames);
    size_t first = weave_room(weave);
    if (gatherer.is_cut) {
        weave_add_run(weave, (struct weave_run){ .first = (uint16_t)first,
                                                 .count = (uint16_t)gatherer.loose_count,
                                                 .replaced = count_unplaced(&gatherer, native) });
        first += gatherer.loose_count;
        gatherer.loose_count = 0;
    } else if (!python_is_at_least(reader->target, 11)) {
        pair_from_root(&gatherer, native, spare_anchor);
    }
    if (gatherer.loose_count > 0)
        end_run(&gatherer, place_of(&gatherer, 0));

    for (size_t i = gatherer.run_count; i-- > 0; first += gatherer.runs[i].count) {
        struct weave_run run = { gatherer.runs[i].place, (uint16_t)first, gatherer.runs[i].count };
        if (i + 1 == gatherer.run_count || run.place != gatherer.runs[i + 1].place)
            leave_out_trampoline(native.walk, run.place, weave);
        if (i == 0 || run.place != gatherer.runs[i - 1].place)
            run.replaced = count_compiled(reader->target, native, run.place);
        run.last = run.replaced ? PYTHON_WORD_COMPILED : 0;
        weave_add_run(weave, run);
    }
}

void python_stack_add_gc(struct python_native_stack native, struct weave *weave)
{
    weave_add_run(
        weave, (struct weave_run){ .place = (uint16_t)native.walk->count, .last = PYTHON_WORD_GC });
}
