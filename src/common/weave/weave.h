/* Splices the frames of interpreters into a native stack, whatever their languages. Each
 * interpreter adds runs of frames, and says where each goes among the native ones.
 * Async-signal-safe. */
#ifndef COMMON_WEAVE_WEAVE_H
#define COMMON_WEAVE_WEAVE_H

#include "common/spool/tree.h"
#include "common/unwind/unwind.h"

enum {
    WEAVE_MAX_NATIVE_FRAMES = STACK_MAX_FRAMES / 2,
    /* Room is left for a few last words, and for what a mode adds to the leaf. */
    WEAVE_MAX_FRAMES = STACK_MAX_FRAMES - WEAVE_MAX_NATIVE_FRAMES - 8,
    WEAVE_MAX_RUNS = STACK_MAX_FRAMES,
};

/* Frames that stay together. */
struct weave_run {
    uint16_t place; /* how many native frames come before it, from the root */
    /* Its frames, root first: a part of those given to weave_prepend(). */
    uint16_t first;
    uint16_t count;
    uint16_t replaced; /* native frames at its place that are left out */
    frame_word last;   /* one more word after its frames, or 0 */
};

/* Large, but only its middle is touched by a stack of usual depth. Needs no initial value. */
struct weave_storage {
    frame_word frames[WEAVE_MAX_FRAMES];
    struct weave_run runs[WEAVE_MAX_RUNS];
};

/* With both counts 0, it is empty. */
struct weave {
    struct weave_storage *storage;
    size_t frame_count;
    size_t run_count;
};

static inline size_t weave_room(const struct weave *weave)
{
    return WEAVE_MAX_FRAMES - weave->frame_count;
}

/* Interpreters read their frames from the leaf, so each goes before the one given last. Its index
 * is weave_room() afterwards. There must be room. */
static inline void weave_prepend(struct weave *weave, frame_word word)
{
    weave->frame_count++;
    weave->storage->frames[weave_room(weave)] = word;
}

/* Runs that have the same place keep the order in which they were added. */
void weave_add_run(struct weave *weave, struct weave_run run);

/* Whether the runs stand for every generated frame: those are all the interpreters' own. */
bool weave_replaces_generated(const struct weave *weave, const struct walk *native);

/* Writes the whole stack, root first, and returns its size. `woven` has room for STACK_MAX_FRAMES,
 * and `native` at most WEAVE_MAX_NATIVE_FRAMES. */
size_t weave_splice(const struct weave *weave, const struct walk *native, frame_word *woven);

#endif
