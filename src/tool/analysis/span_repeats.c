#include "tool/analysis/span_repeats.h"

#include <string.h>

#include "tool/analysis/own.h"
#include "tool/analysis/spans.h"
#include "tool/model/spans.h"
#include "tool/util/word_map.h"

enum { LEAST_LINE_PERCENT = 10 };

struct search {
    const struct profile *profile;
    struct span_place *places;
    repeat_list repeats;
    struct word_map index_of_names; /* the outer and the inner; plus one */
};

static void add_repeats(struct search *search)
{
    VECTOR_EACH(&search->profile->span_repeats, row) {
        const struct span_place *outer = &search->places[row->labels];
        if (row->span || !outer->is_outermost || row->outer_count == 0)
            continue;
        uint64_t *index = word_map_at(&search->index_of_names, word_pair(outer->name, row->name));
        if (!*index)
            *index = VECTOR_PUSH(&search->repeats, (struct repeat){ outer->name, row->name }) + 1;
        struct repeat *repeat = &search->repeats.items[*index - 1];
        spans_add(&repeat->outer_count, row->outer_count);
        spans_add(&repeat->count, row->count);
        spans_add(&repeat->total_ns, row->total_ns);
        repeat->most = GREATER(repeat->most, row->most);
    }
}

static void add_outer_totals(struct search *search)
{
    const struct profile *profile = search->profile;
    struct span_total *of_name = memory_allocate(profile->strings.count, sizeof *of_name);
    bool *has_inner = memory_allocate(profile->strings.count, sizeof *has_inner);
    VECTOR_EACH(&profile->span_totals, total) {
        const struct span_place *place = &search->places[total->labels];
        spans_add(&of_name[place->name].count, place->is_outermost ? total->count : 0);
        spans_add(&of_name[place->name].total_ns, place->is_outermost ? total->total_ns : 0);
    }
    VECTOR_EACH(&profile->labels, pair) {
        if (strcmp(profile_string(profile, pair->key), LABEL_SPAN) == 0)
            has_inner[search->places[pair->rest].name] = true;
    }
    VECTOR_EACH(&search->repeats, repeat) {
        repeat->all_outer_count = of_name[repeat->outer_name].count;
        repeat->all_outer_ns = of_name[repeat->outer_name].total_ns;
        repeat->has_inner_spans = has_inner[repeat->name];
    }
    free(has_inner);
    free(of_name);
}

/* For each stack, its nearest frame that has a line and is the program's own, or else 0. */
static frame_id *own_lines(const struct profile *profile)
{
    bool *is_own = own_functions(profile);
    frame_id *frames = memory_allocate(profile->stacks.count, sizeof *frames);
    for (stack_id i = 1; i < profile->stacks.count; i++) {
        const struct frame *leaf = profile_leaf(profile, i);
        const struct stack *stack = &profile->stacks.items[i];
        frames[i] = is_own[leaf->function] && leaf->line ? stack->frame : frames[stack->parent];
    }
    free(is_own);
    return frames;
}

struct use {
    uint64_t index; /* of the repeat */
    uint64_t line;  /* its file and number */
    frame_id frame;
    double count;
};

static int by_repeat_and_line(const void *left_use, const void *right_use)
{
    const struct use *left = left_use, *right = right_use;
    return COMPARE(left->index, right->index) * 2 + COMPARE(left->line, right->line);
}

static void add_line(struct repeat *repeat, struct repeat_line line)
{
    size_t place = repeat->line_count;
    if (place == REPEAT_MOST_LINES && repeat->lines[--place].share >= line.share)
        return;
    repeat->line_count = place + 1;
    for (; place > 0 && repeat->lines[place - 1].share < line.share; place--)
        repeat->lines[place] = repeat->lines[place - 1];
    repeat->lines[place] = line;
}

static void add_lines(struct search *search)
{
    const struct profile *profile = search->profile;
    frame_id *frames = own_lines(profile);
    double *counts = memory_allocate(search->repeats.count, sizeof *counts);
    VECTOR(struct use) uses = { 0 };
    VECTOR_EACH(&profile->span_sites, site) {
        labels_id outer = site->labels;
        while (outer && !search->places[outer].is_outermost)
            outer = profile->labels.items[outer].rest;
        const uint64_t *index =
            word_map_find(&search->index_of_names,
                          word_pair(search->places[outer].name, search->places[site->labels].name));
        frame_id id =
            frames[site->stack] ? frames[site->stack] : profile->stacks.items[site->stack].frame;
        const struct frame *frame = &profile->frames.items[id];
        if (index && site->count > 0) {
            counts[*index - 1] += (double)site->count;
            VECTOR_PUSH(&uses, (struct use){ *index - 1, word_pair(frame->file, frame->line), id,
                                             (double)site->count });
        }
    }
    VECTOR_SORT(&uses, by_repeat_and_line);
    for (size_t first = 0, end = 0; first < uses.count; first = end) {
        const struct use *use = &uses.items[first];
        struct repeat_line line = { use->frame };
        for (; end < uses.count && by_repeat_and_line(use, &uses.items[end]) == 0; end++)
            line.share += uses.items[end].count / counts[use->index];
        struct repeat *repeat = &search->repeats.items[use->index];
        if (profile->frames.items[use->frame].line)
            add_line(repeat, line);
    }
    VECTOR_EACH(&search->repeats, repeat) {
        while (repeat->line_count > 1 &&
               repeat->lines[repeat->line_count - 1].share * 100 < LEAST_LINE_PERCENT)
            repeat->line_count--;
    }
    VECTOR_FREE(&uses);
    free(counts);
    free(frames);
}

static int by_interest(const void *left_repeat, const void *right_repeat)
{
    const struct repeat *left = left_repeat, *right = right_repeat;
    return COMPARE(left->has_inner_spans, right->has_inner_spans) * 4 +
           COMPARE(right->total_ns, left->total_ns) * 2 + COMPARE(left->name, right->name);
}

repeat_list span_repeats_find(const struct profile *profile)
{
    struct search search = { .profile = profile, .places = spans_places(profile) };
    add_repeats(&search);
    if (search.repeats.count > 0) {
        add_outer_totals(&search);
        add_lines(&search);
        VECTOR_SORT(&search.repeats, by_interest);
    }
    word_map_free(&search.index_of_names);
    free(search.places);
    return search.repeats;
}
