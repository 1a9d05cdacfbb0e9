/* The user's filters, and which samples and functions they keep. */
#ifndef TOOL_ANALYSIS_FILTERS_H
#define TOOL_ANALYSIS_FILTERS_H

#include "tool/analysis/span_filters.h"
#include "tool/model/language.h"

enum frame_choice {
    FRAMES_MIXED, /* all but the interpreter's plumbing above an interpreted frame */
    FRAMES_NATIVE,
    FRAMES_ALL,
    FRAMES_OF_LANGUAGE, /* plus an enum language_id */
};

/* NULL for the choices that are no language. */
static inline const struct language *filters_language(enum frame_choice frames)
{
    return frames >= FRAMES_OF_LANGUAGE ? &languages[frames - FRAMES_OF_LANGUAGE] : NULL;
}

enum filter_kind {
    FILTER_FOCUS,    /* keeps the samples that have a matching function on their stack */
    FILTER_IGNORE,   /* drops those */
    FILTER_HIDE,     /* drops matching frames; their own cost goes to their callers */
    FILTER_THREAD,   /* keeps the threads with a matching name, or with this id */
    FILTER_PROCESS,  /* likewise */
    FILTER_LABEL,    /* NAME=REGEX: keeps the samples whose whole value of the label matches */
    FILTER_OWN,      /* hides all frames but the program's own; the pattern is a path, or empty */
    FILTER_SPAN,     /* keeps what happened inside spans of this name */
    FILTER_INSTANCE, /* and of those only in the Nth slowest */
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
    bool keeps_allocators; /* else memory is charged to the caller of the wrappers */
    /* The frames will be mixed later. A frame that a filter hides takes its plumbing along now,
     * since nothing could tell then. */
    bool will_be_mixed;
    VECTOR(struct filter) filters; /* a sample must pass all */
};

/* The last of that kind, or NULL. */
const struct filter *filters_find(const struct selection *selection, enum filter_kind kind);

struct filter_result {
    bool *drops_sample;
    bool *hides_function;
    bool hides_by_pattern;
    struct span_choice spans;
    bool *is_own; /* for each function; NULL without FILTER_OWN */
};

/* Release the result with filter_result_free(), also after an error. */
bool filters_apply(const struct profile *profile, const struct selection *selection,
                   struct filter_result *result, struct error *error);
void filter_result_free(struct filter_result *result);

#endif
