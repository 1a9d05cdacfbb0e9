/* Copies items from one profile into another that is being built, each with all that it refers to.
 * Every function takes an item of `from` and gives its equal in `to`. An item is copied once, and
 * items are numbered in the order of their first use. */
#ifndef TOOL_MODEL_COPIER_H
#define TOOL_MODEL_COPIER_H

#include "tool/model/schema.h"

struct copier {
    const struct profile *from;
    struct profile *to;
    uint32_t *ids[SCHEMA_TABLE_COUNT]; /* 0: not copied yet */
    VECTOR(uint32_t) pending;
};

struct copier copier_create(const struct profile *from, struct profile *to);
void copier_free(struct copier *copier);

string_id copier_string(struct copier *copier, string_id id);
function_id copier_function(struct copier *copier, function_id id);
frame_id copier_frame(struct copier *copier, frame_id id);
stack_id copier_stack(struct copier *copier, stack_id id);

/* These give the item in the terms of `to`, for the caller to add. */
struct sample copier_sample(struct copier *copier, struct sample sample);
struct fact copier_fact(struct copier *copier, struct fact fact);
struct marker copier_marker(struct copier *copier, struct marker marker);
struct point copier_point(struct copier *copier, struct point point);
struct code copier_code(struct copier *copier, struct code code);
struct source copier_source(struct copier *copier, struct source source);

#endif
