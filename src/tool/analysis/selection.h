/* The part of a profile that the user asks to see, as a profile of its own, so that every view and
 * exporter honours the same filters without knowing them. */
#ifndef TOOL_ANALYSIS_SELECTION_H
#define TOOL_ANALYSIS_SELECTION_H

#include "tool/model/profile.h"

/* Stands for a stack none of whose frames is left. */
#define FRAME_NAME_HIDDEN "[hidden]"
#define FRAME_NAME_NOT_RUBY "[not in Ruby]"

enum frame_choice {
    FRAMES_MIXED, /* all but the interpreter's plumbing that has a Ruby frame beneath it */
    FRAMES_RUBY,
    FRAMES_NATIVE,
    FRAMES_ALL,
};

enum filter_kind {
    FILTER_FOCUS,   /* keeps the samples that have a matching function on their stack */
    FILTER_IGNORE,  /* drops those */
    FILTER_HIDE,    /* drops matching frames; their own cost goes to their callers */
    FILTER_THREAD,  /* keeps the threads with a matching name, or with this id */
    FILTER_PROCESS, /* likewise */
    FILTER_LABEL,   /* NAME=REGEX: keeps the samples whose whole value of the label matches */
    FILTER_KIND_COUNT
};

/* The options' names, without their dashes. */
extern const char *const filter_names[FILTER_KIND_COUNT];

struct filter {
    enum filter_kind kind;
    const char *pattern; /* see pattern.h */
};

/* All zeroes selects everything. The strings are the caller's. */
struct selection {
    const char *metric; /* NULL: the profile's default */
    enum frame_choice frames;
    bool keeps_allocators;         /* else memory is charged to the caller of the wrappers */
    VECTOR(struct filter) filters; /* a sample must pass all */
};

bool selection_parse_frames(const char *word, enum frame_choice *frames, struct error *error);

/* Whoever asks for a piece of plumbing, or for an allocator, wants to see it. The result shares
 * its filters with `selection`. */
struct selection selection_revealing(struct selection selection, const struct function *function);

/* For a page whose reader chooses frames and allocators again. It shares its filters likewise. */
static inline struct selection selection_with_every_frame(struct selection selection)
{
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
