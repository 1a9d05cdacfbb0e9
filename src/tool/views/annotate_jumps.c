#include "tool/views/annotate_jumps.h"

/* The sides of a cell that a line leaves through. */
enum { UP = 1, DOWN = 2, RIGHT = 4 };

/* Longer jumps are never on one screen, and would only hold a lane. */
enum { LONGEST_JUMP = 400 };

/* All the jumps to one instruction share a lane. */
struct bundle {
    size_t target;
    size_t first;
    size_t last;
};

static int shortest_first(const void *left_item, const void *right_item)
{
    const struct bundle *left = left_item;
    const struct bundle *right = right_item;
    if (left->last - left->first != right->last - right->first)
        return COMPARE(left->last - left->first, right->last - right->first);
    return COMPARE(left->target, right->target);
}

static bool is_drawn(const struct listing *listing, const bool *is_shown, size_t from)
{
    int32_t to = listing->instructions.items[from].jump;
    return to != LISTING_NO_JUMP && is_shown[from] && is_shown[to] &&
           labs((long)from - to) <= LONGEST_JUMP;
}

static bool is_free(const struct jumps *jumps, const struct bundle *bundle, size_t lane)
{
    for (size_t i = bundle->first; i <= bundle->last; i++) {
        if (jumps->cells[i][lane])
            return false;
    }
    return true;
}

static void place(struct jumps *jumps, const struct listing *listing, const bool *is_shown,
                  const struct bundle *bundle)
{
    size_t lane = 0;
    while (lane < JUMP_LANES && !is_free(jumps, bundle, lane))
        lane++;
    if (lane == JUMP_LANES)
        return;
    for (size_t i = bundle->first; i <= bundle->last; i++) {
        bool is_end = i == bundle->target || (is_shown[i] && listing->instructions.items[i].jump ==
                                                                 (int32_t)bundle->target);
        jumps->cells[i][lane] =
            (i > bundle->first ? UP : 0) | (i < bundle->last ? DOWN : 0) | (is_end ? RIGHT : 0);
    }
    jumps->lanes_used = GREATER(jumps->lanes_used, lane + 1);
}

struct jumps jumps_lay_out(const struct listing *listing, const bool *is_shown, bool has_unicode)
{
    size_t count = listing->instructions.count;
    struct jumps jumps = {
        .cells = memory_allocate(count + 1, sizeof *jumps.cells),
        .is_target = memory_allocate(count + 1, sizeof *jumps.is_target),
        .has_unicode = has_unicode,
    };
    VECTOR(struct bundle) bundles = { 0 };
    size_t *bundle_of = memory_allocate(count + 1, sizeof *bundle_of); /* one more than its index */
    for (size_t from = 0; from < count; from++) {
        if (listing->instructions.items[from].jump == LISTING_NO_JUMP)
            continue;
        size_t to = listing->instructions.items[from].jump;
        jumps.is_target[to] = true;
        if (!is_drawn(listing, is_shown, from))
            continue;
        if (!bundle_of[to])
            bundle_of[to] = 1 + VECTOR_PUSH(&bundles, (struct bundle){ to, to, to });
        struct bundle *bundle = &bundles.items[bundle_of[to] - 1];
        bundle->first = LESSER(bundle->first, from);
        bundle->last = GREATER(bundle->last, from);
    }
    VECTOR_SORT(&bundles, shortest_first);
    VECTOR_EACH(&bundles, bundle)
        place(&jumps, listing, is_shown, bundle);
    VECTOR_FREE(&bundles);
    free(bundle_of);
    return jumps;
}

void jumps_free(struct jumps *jumps)
{
    free(jumps->cells);
    free(jumps->is_target);
}

static const char *glyph(const struct jumps *jumps, unsigned sides)
{
    static const char *const glyphs[][2] = {
        [0] = { " ", " " },
        [RIGHT] = { "-", "─" },
        [UP | DOWN] = { "|", "│" },
        [UP | RIGHT] = { "'", "└" },
        [DOWN | RIGHT] = { ",", "┌" },
        [UP | DOWN | RIGHT] = { "+", "├" },
    };
    return glyphs[sides][jumps->has_unicode];
}

void jumps_draw_at(const struct jumps *jumps, size_t instruction, struct buffer *output)
{
    unsigned across = 0;
    for (size_t lane = jumps->lanes_used; lane-- > 0;) {
        unsigned sides = jumps->cells[instruction][lane];
        buffer_add_string(output, glyph(jumps, sides ? sides : across));
        across |= sides & RIGHT;
    }
    buffer_add_string(output, jumps->is_target[instruction] ? ">" : glyph(jumps, across));
}

void jumps_draw_before(const struct jumps *jumps, size_t instruction, struct buffer *output)
{
    for (size_t lane = jumps->lanes_used; lane-- > 0;)
        buffer_add_string(output,
                          glyph(jumps, jumps->cells[instruction][lane] & UP ? UP | DOWN : 0));
    buffer_add_byte(output, ' ');
}
