#include "tool/analysis/row_matching.h"

#include <math.h>
#include <string.h>

#include "tool/analysis/file_matching.h"
#include "tool/analysis/line_alignment.h"
#include "tool/analysis/tally.h"
#include "tool/disasm/sources.h"
#include "tool/util/word_map.h"

/* A row of --by line, as one function has it. */
struct place {
    string_id file; /* in the later profile's terms */
    const char *function;
    uint32_t first_line;
    string_id own_file;
    struct sampled_line line;
};

struct side {
    const struct profile *profile;
    const struct grouping *grouping;
    struct sources *sources;
    struct word_map hashes; /* of the source files, by path */
    VECTOR(struct place) places;
    VECTOR(struct sampled_line) lines; /* of the function at hand */
};

static string_id file_of(const struct profile *profile, const struct frame *frame)
{
    return frame->file ? frame->file : profile->functions.items[frame->function].file;
}

static uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

static int by_function(const struct place *left, const struct place *right)
{
    return left->file != right->file ? COMPARE(left->file, right->file)
                                     : strcmp(left->function, right->function);
}

static int by_function_and_line(const void *left_item, const void *right_item)
{
    const struct place *left = left_item;
    const struct place *right = right_item;
    int order = by_function(left, right);
    return order ? order : COMPARE(left->line.number, right->line.number);
}

/* For each group, a Bloom filter of the functions that it calls. The caller frees the array. */
static uint64_t *find_callees(const struct side *side)
{
    const struct profile *profile = side->profile;
    uint64_t *callees = memory_allocate(side->grouping->groups.count, sizeof *callees);
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct function *callee = profile_leaf_function(profile, i);
        frame_id caller = profile->stacks.items[profile->stacks.items[i].parent].frame;
        if (callee->kind != FUNCTION_PSEUDO && callee->kind != FUNCTION_KERNEL)
            callees[side->grouping->of_frame[caller]] |=
                UINT64_C(1) << hash_text(profile_string(profile, callee->name)) % 64;
    }
    return callees;
}

/* `files` translates paths, or is NULL for the later profile. */
static void list_places(struct side *side, const string_id *files)
{
    const struct profile *profile = side->profile;
    struct cost *costs = tally_groups(profile, side->grouping, profile->default_metric);
    uint64_t *callees = find_callees(side);
    struct word_map seen = { 0 };
    for (size_t i = 1; i < profile->frames.count; i++) {
        const struct frame *frame = &profile->frames.items[i];
        const struct function *function = &profile->functions.items[frame->function];
        string_id own_file = file_of(profile, frame);
        string_id file = files ? files[own_file] : own_file;
        uint32_t group = side->grouping->of_frame[i];
        if (!file || !frame->line || !costs[group].total ||
            (*word_map_at(&seen, word_pair(group, function->name)))++)
            continue;
        struct sampled_line line = { .number = frame->line,
                                     .group = group,
                                     .cost = fabs((double)costs[group].total),
                                     .callees = callees[group] };
        VECTOR_PUSH(&side->places,
                    (struct place){ file, profile_string(profile, function->name),
                                    own_file == function->file ? function->first_line : 0, own_file,
                                    line });
    }
    VECTOR_SORT(&side->places, by_function_and_line);
    VECTOR_EACH(&profile->sources, source)
        *word_map_at(&side->hashes, source->path) = source->hash;
    word_map_free(&seen);
    free(callees);
    free(costs);
}

/* Gathers the lines of the function whose places start at `*next`, and moves on. */
static struct sampled_lines take_function(struct side *side, size_t *next, bool with_text)
{
    const struct place *first = &side->places.items[*next];
    const struct source_text *source =
        with_text ? sources_get(side->sources, first->own_file) : NULL;
    double total = 0;
    side->lines.count = 0;
    for (; *next < side->places.count && by_function(first, &side->places.items[*next]) == 0;
         ++*next) {
        struct sampled_line line = side->places.items[*next].line;
        const char *text =
            source && source->state == SOURCE_SAME ? source_text_line(source, line.number) : NULL;
        line.text = text ? hash_text(text + strspn(text, " \t")) : 0;
        total += line.cost;
        VECTOR_PUSH(&side->lines, line);
    }
    VECTOR_EACH(&side->lines, line)
        line->share = line->cost / total;
    return (struct sampled_lines){ side->lines.items, side->lines.count };
}

static bool is_unchanged(const struct side sides[2], const struct place *before)
{
    const uint64_t *first = word_map_find(&sides[0].hashes, before->own_file);
    const uint64_t *second = word_map_find(&sides[1].hashes, before->file);
    return first && second && *first == *second;
}

static void align_functions(struct side sides[2], uint32_t *matches)
{
    for (size_t i = 0, j = 0; i < sides[0].places.count && j < sides[1].places.count;) {
        const struct place *before = &sides[0].places.items[i];
        const struct place *after = &sides[1].places.items[j];
        int order = by_function(before, after);
        if (order != 0 || is_unchanged(sides, before)) {
            i += order <= 0;
            j += order > 0;
            continue;
        }
        /* Only a hash can show that a text is the one that ran. */
        bool with_text = sides[0].hashes.entries.count && sides[1].hashes.entries.count;
        struct sampled_lines lines = take_function(&sides[0], &i, with_text);
        int64_t shift = before->first_line && after->first_line
                            ? (int64_t)after->first_line - before->first_line
                            : 0;
        line_alignment_find(lines, take_function(&sides[1], &j, with_text), shift);
        VECTOR_EACH(&lines, line) {
            if (line->match && !matches[line->group])
                matches[line->group] = line->match->group;
        }
    }
}

/* Gives the rows that have no match yet the one with the same file and line, if that is free. */
static void match_same_places(const struct side sides[2], const string_id *files, uint32_t *matches)
{
    bool has_lines = sides[0].grouping->key.kind == BY_LINE;
    bool *is_taken = memory_allocate(sides[1].grouping->groups.count, sizeof *is_taken);
    for (size_t i = 0; i < sides[0].grouping->groups.count; i++)
        is_taken[matches[i]] = true;
    struct word_map groups = { 0 };
    for (size_t side = 2; side-- > 0;) {
        const struct profile *profile = sides[side].profile;
        for (size_t i = 1; i < profile->frames.count; i++) {
            const struct frame *frame = &profile->frames.items[i];
            string_id file = side ? file_of(profile, frame) : files[file_of(profile, frame)];
            if (!file || (has_lines && !frame->line))
                continue;
            uint64_t *later = word_map_at(&groups, word_pair(file, has_lines ? frame->line : 0));
            uint32_t group = sides[side].grouping->of_frame[i];
            if (side)
                *later = group;
            else if (!matches[group])
                matches[group] = *later && is_taken[*later] ? ROW_DISPLACED : *later;
        }
    }
    word_map_free(&groups);
    free(is_taken);
}

uint32_t *row_matching_create(const struct profile *const profiles[2],
                              const struct grouping *const groupings[2])
{
    uint32_t *matches = memory_allocate(groupings[0]->groups.count, sizeof *matches);
    enum grouping_kind kind = groupings[0]->key.kind;
    if (kind != BY_LINE && kind != BY_FILE)
        return matches;
    string_id *files = file_matching_create(profiles);
    struct side sides[2];
    for (size_t i = 0; i < 2; i++) {
        sides[i] = (struct side){ profiles[i], groupings[i], sources_create(profiles[i]) };
        if (kind == BY_LINE)
            list_places(&sides[i], i ? NULL : files);
    }
    align_functions(sides, matches);
    match_same_places(sides, files, matches);
    for (size_t i = 0; i < 2; i++) {
        sources_free(sides[i].sources);
        word_map_free(&sides[i].hashes);
        VECTOR_FREE(&sides[i].places);
        VECTOR_FREE(&sides[i].lines);
    }
    free(files);
    return matches;
}
