/* The part of a profile that the user asks to see, as a profile of its own, so that every view and
 * exporter honours the same filters without knowing them. */
#ifndef TOOL_ANALYSIS_SELECTION_H
#define TOOL_ANALYSIS_SELECTION_H

#include "tool/analysis/filters.h"

/* Stands for a stack none of whose frames is left. */
#define FRAME_NAME_HIDDEN "[hidden]"

/* The choices of --frames, from and to their words. */
const char *selection_frames_word(enum frame_choice frames);
bool selection_parse_frames(const char *word, enum frame_choice *frames, struct error *error);

/* Whoever asks for a piece of plumbing, or for an allocator, wants to see it. The result shares
 * its filters with `selection`. */
struct selection selection_revealing(struct selection selection, const struct function *function);

/* For a page whose reader chooses frames and allocators again. It shares its filters likewise. */
static inline struct selection selection_with_every_frame(struct selection selection)
{
    selection.will_be_mixed = selection.frames == FRAMES_MIXED;
    selection.frames = FRAMES_ALL;
    selection.keeps_allocators = true;
    return selection;
}

/* Gives a finished profile whose default_metric is the chosen one. Its stacks, samples and events
 * are the selected ones. Everything else has the same index as in `source`, which must outlive it.
 */
struct profile *selection_derive(const struct profile *source, const struct selection *selection,
                                 struct error *error);

/* The same, but it takes `source` over, even when it fails. It is quicker, since a selection that
 * changes nothing needs no copy. */
struct profile *selection_consume(struct profile *source, const struct selection *selection,
                                  struct error *error);

#endif
