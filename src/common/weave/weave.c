#include "common/weave/weave.h"

/* One interpreter adds its runs in order, so the search is only for those of a second. */
void weave_add_run(struct weave *weave, struct weave_run run)
{
    if (weave->run_count == WEAVE_MAX_RUNS)
        return;
    struct weave_run *runs = weave->storage->runs;
    size_t i = weave->run_count++;
    for (; i > 0 && runs[i - 1].place > run.place; i--)
        runs[i] = runs[i - 1];
    runs[i] = run;
}

bool weave_replaces_generated(const struct weave *weave, const struct walk *native)
{
    size_t replaced = 0;
    for (size_t i = 0; i < weave->run_count; i++)
        replaced += weave->storage->runs[i].replaced;
    size_t generated = 0;
    for (size_t i = 0; i < native->count; i++)
        generated += frame_kind_of(native->frames[i].word) == FRAME_GENERATED;
    return replaced >= generated;
}

size_t weave_splice(const struct weave *weave, const struct walk *native, frame_word *woven)
{
    const struct weave_storage *storage = weave->storage;
    const struct walked_frame *walked = native->frames;
    const size_t count = native->count;
    /* A last word that replaces nothing may use only the room that is to spare. */
    size_t spare = STACK_MAX_FRAMES - 1 - count - weave->frame_count;
    size_t taken = 0;
    frame_word *next = woven;
    for (const struct weave_run *run = storage->runs; run < storage->runs + weave->run_count;
         run++) {
        for (size_t place = LESSER(run->place, count); taken < place; taken++)
            *next++ = walked[count - 1 - taken].word;
        for (size_t i = 0; i < run->count; i++)
            *next++ = storage->frames[run->first + i];
        size_t replaced = LESSER(run->replaced, count - taken);
        taken += replaced;
        spare += replaced;
        if (run->last && spare > 0) {
            *next++ = run->last;
            spare--;
        }
    }
    for (; taken < count; taken++)
        *next++ = walked[count - 1 - taken].word;
    return (size_t)(next - woven);
}
