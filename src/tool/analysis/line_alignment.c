#include "tool/analysis/line_alignment.h"

#include <math.h>

#include "tool/util/word_map.h"

/* A pair of lines with equal costs scores 2, so one such pair is worth an edit. */
#define EDIT_PENALTY 0.7
#define LIGHT_SHARE 0.01
#define DOUBT 0.3

enum { MOST_PAIRS = 1 << 20 };

/* The best alignment that ends in some pair. Pairs count from 1. */
struct path {
    double score;
    uint32_t last_pair;
};

static double ratio(double left, double right)
{
    return fmin(left, right) / fmax(left, right);
}

static double score(const struct sampled_line *before, const struct sampled_line *after)
{
    /* Costs agree when the runs are equally long, and shares when no heavy line is new. */
    double value = 1 + fmax(ratio(before->cost, after->cost), ratio(before->share, after->share));
    /* Whether a light line has a sample at all is chance. */
    if (fmin(before->share, after->share) < LIGHT_SHARE)
        value *= DOUBT;
    if (before->callees && after->callees)
        value = before->callees & after->callees ? value + 1 : value * DOUBT;
    if (before->text && after->text)
        value = before->text == after->text ? value + 4 : value * DOUBT;
    return value;
}

static struct path better(struct path left, struct path right)
{
    return right.score > left.score ? right : left;
}

static int64_t shift_of(const struct sampled_line *before, const struct sampled_line *after)
{
    return (int64_t)after->number - before->number;
}

static void align_by_shift(struct sampled_lines before, struct sampled_lines after, int64_t shift)
{
    for (size_t i = 0, j = 0; i < before.count; i++) {
        while (j < after.count && shift_of(&before.items[i], &after.items[j]) < shift)
            j++;
        if (j < after.count && shift_of(&before.items[i], &after.items[j]) == shift)
            before.items[i].match = &after.items[j];
    }
}

/* Then a change of costs is likelier than an edit that happens to leave the same numbers. */
static bool differ_only_by(struct sampled_lines before, struct sampled_lines after, int64_t shift)
{
    bool are_same = before.count == after.count;
    for (size_t i = 0; are_same && i < before.count; i++)
        are_same = shift_of(&before.items[i], &after.items[i]) == shift &&
                   !(before.items[i].text && after.items[i].text);
    return are_same;
}

void line_alignment_find(struct sampled_lines before, struct sampled_lines after, int64_t shift)
{
    if (before.count * after.count > MOST_PAIRS || differ_only_by(before, after, shift)) {
        align_by_shift(before, after, shift);
        return;
    }
    size_t pair_count = before.count * after.count;
    double *scores = memory_allocate(pair_count + 1, sizeof *scores);
    uint32_t *previous = memory_allocate(pair_count + 1, sizeof *previous);
    /* For each j, the best path over the lines so far and the first j of `after`. */
    struct path *best = memory_allocate(after.count + 1, sizeof *best);
    struct word_map last_with_shift = { 0 };
    word_map_at(&last_with_shift, shift);
    for (size_t i = 0; i < before.count; i++) {
        uint32_t row = i * after.count + 1;
        for (size_t j = 0; j < after.count; j++) {
            struct path path = { best[j].score - EDIT_PENALTY, best[j].last_pair };
            int64_t own_shift = shift_of(&before.items[i], &after.items[j]);
            const uint64_t *last = word_map_find(&last_with_shift, own_shift);
            if (last)
                path = better((struct path){ scores[*last], *last }, path);
            scores[row + j] = path.score + score(&before.items[i], &after.items[j]);
            previous[row + j] = path.last_pair;
            *word_map_at(&last_with_shift, own_shift) = row + j;
        }
        for (size_t j = 0; j < after.count; j++)
            best[j + 1] =
                better(better(best[j + 1], best[j]), (struct path){ scores[row + j], row + j });
    }
    for (uint32_t pair = best[after.count].last_pair; pair && after.count; pair = previous[pair])
        before.items[(pair - 1) / after.count].match = &after.items[(pair - 1) % after.count];
    word_map_free(&last_with_shift);
    free(best);
    free(previous);
    free(scores);
}
