/* Which sampled lines of two versions of a function are one line. Lines keep their order, and move
 * together except where one was inserted or deleted. The alignment that pairs the most lines that
 * are alike, with the fewest such edits, wins. */
#ifndef TOOL_ANALYSIS_LINE_ALIGNMENT_H
#define TOOL_ANALYSIS_LINE_ALIGNMENT_H

#include "common/base/compiler.h"

struct sampled_line {
    uint32_t number;
    uint32_t group;                   /* the caller's */
    double cost;                      /* above 0 */
    double share;                     /* of its function's cost */
    uint64_t callees;                 /* a Bloom filter of their names */
    uint64_t text;                    /* a hash, or 0 when the text is not known */
    const struct sampled_line *match; /* the result, or NULL */
};

/* In the order of their numbers. */
struct sampled_lines {
    struct sampled_line *items;
    size_t count;
};

/* Sets the matches of `before`. `shift` is how far the function's first line has moved. */
void line_alignment_find(struct sampled_lines before, struct sampled_lines after, int64_t shift);

#endif
