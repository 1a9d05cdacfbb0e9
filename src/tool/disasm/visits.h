/* The places in the tree of stacks where one function stands, from which a listing's costs come. */
#ifndef TOOL_DISASM_VISITS_H
#define TOOL_DISASM_VISITS_H

#include "tool/disasm/listing_data.h"

struct visit {
    const struct frame *frame;
    int64_t self;
    int64_t self_with_inlined; /* 0 when an outer visit has it: a function inlined into itself */
    int64_t total;
    size_t end; /* the visits after this one and before `end` lie beneath it */
    size_t row; /* for the caller to set: what the visit counts toward */
};

typedef VECTOR(struct visit) visit_vector;

visit_vector visits_find(const struct profile *profile, function_id function, uint32_t metric);

/* The cost of each of `row_count` rows. The caller frees the array. */
struct listing_cost *visits_sum(const visit_vector *visits, size_t row_count, bool with_inlined);

/* A listing's two halves. They set the visits' rows. */
void listing_add_lines(struct listing *listing, const struct profile *profile,
                       struct sources *sources, visit_vector *visits);
void listing_add_instructions(struct listing *listing, const struct profile *profile,
                              visit_vector *visits);

#endif
