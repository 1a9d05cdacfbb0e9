/* `chiri stat`: what whole runs of a program cost. */
#ifndef TOOL_SOURCES_STAT_H
#define TOOL_SOURCES_STAT_H

#include "tool/util/error.h"
#include "tool/util/vector.h"

/* The unit of a figure that is a ratio of two others. */
#define UNIT_RATIO "ratio"
#define UNIT_PERCENT "percent"

struct stat_figure {
    const char *name;  /* for machines */
    const char *title; /* for people */
    const char *unit;
    VECTOR(double) values; /* one for each run that measured it */
    /* When there are no values: why in a few words, and in full with the fix. */
    const char *lack;
    char *explanation;
    bool is_user_only; /* what the kernel did for the program is not in it */
    bool is_estimated; /* it shared its hardware counter, and was scaled up */
};

struct stat_spread {
    double median;
    double least;
    double most;
    double deviation; /* standard, of the sample; 0 for one run */
};

struct stat_runs {
    /* In. */
    char *const *words;
    size_t wanted_count;
    /* Out. */
    size_t count;
    size_t failed_count;
    int status;        /* of the last run that failed, as a shell gives it; or 0 */
    bool shares_input; /* standard input is a pipe, which the first run may have emptied */
    VECTOR(struct stat_figure) figures;
};

enum { STAT_MOST_COMMANDS = 2 };

/* Runs the commands in turn, so that a change in the machine's load falls on all alike, until the
 * count is reached or a signal ends a run. When one cannot be started, this fails and sets its
 * `status`. Whatever the result, the caller then calls stat_free() on each. */
bool stat_measure(struct stat_runs *commands, size_t count, struct error *error);
void stat_free(struct stat_runs *runs);

/* The figure has values. */
struct stat_spread stat_spread_of(const struct stat_figure *figure);

/* Whether one figure's values are above the other's more consistently than chance would have it. */
bool stat_differs(const struct stat_figure *one, const struct stat_figure *other);

#endif
