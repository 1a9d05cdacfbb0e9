/* Draws a listing's jumps as arrows in lanes to the left of its instructions. */
#ifndef TOOL_VIEWS_ANNOTATE_JUMPS_H
#define TOOL_VIEWS_ANNOTATE_JUMPS_H

#include "tool/disasm/listing.h"
#include "tool/util/buffer.h"

enum { JUMP_LANES = 5 };

struct jumps {
    uint8_t (*cells)[JUMP_LANES]; /* a row for each instruction; lane 0 is next to it */
    bool *is_target;
    size_t lanes_used;
    bool has_unicode;
};

/* Only jumps between instructions that are shown are drawn: the shortest, as far as lanes allow. */
struct jumps jumps_lay_out(const struct listing *listing, const bool *is_shown, bool has_unicode);
void jumps_free(struct jumps *jumps);

/* These append the lanes beside an instruction, and beside any row that comes just before it. */
void jumps_draw_at(const struct jumps *jumps, size_t instruction, struct buffer *output);
void jumps_draw_before(const struct jumps *jumps, size_t instruction, struct buffer *output);

#endif
