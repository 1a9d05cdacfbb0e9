#include "tool/views/html_listings.h"

#include <inttypes.h>

#include "tool/disasm/listing.h"
#include "tool/disasm/weights.h"
#include "tool/symbols/range_index.h"
#include "tool/util/json_writer.h"
#include "tool/views/html_data.h"

enum {
    /* Each listing walks all the stacks, so a large profile gets fewer. */
    STACK_BUDGET = 30000000,
    LEAST_LISTINGS = 30,
    MOST_LISTINGS = 2000,
    MOST_BYTES = 8 << 20,
    LONGEST_LINE = 500,
    LONGEST_INSTRUCTION = 15,
    TAB_WIDTH = 8,
};

struct candidate {
    function_id function;
    double weight;
    bool has_place; /* a line or an address */
};

static int heaviest_first(const void *left_item, const void *right_item)
{
    const struct candidate *left = left_item;
    const struct candidate *right = right_item;
    return left->weight != right->weight ? COMPARE(right->weight, left->weight)
                                         : COMPARE(left->function, right->function);
}

/* One for each function. The caller frees the array. */
static struct candidate *rank_functions(const struct profile *profile)
{
    /* Else the long chain of callers above main's work would crowd out the code that does it. */
    const double total_counts = 0.05;
    struct candidate *candidates = memory_allocate(profile->functions.count, sizeof *candidates);
    struct weight *weights = weights_of_frames(profile);
    for (size_t i = 1; i < profile->frames.count; i++) {
        const struct frame *frame = &profile->frames.items[i];
        struct candidate *candidate = &candidates[frame->function];
        candidate->function = frame->function;
        candidate->weight += weights[i].self + total_counts * weights[i].total;
        candidate->has_place |= frame->line || (frame->address && profile->code.count > 0);
    }
    free(weights);
    qsort(candidates, profile->functions.count, sizeof *candidates, heaviest_first);
    return candidates;
}

static void add_source_line(struct buffer *json, const char *key, const char *text)
{
    struct buffer line = { 0 };
    for (; text && *text && line.size < LONGEST_LINE; text++) {
        if (*text == '\t')
            buffer_format(&line, "%*s", (int)(TAB_WIDTH - line.size % TAB_WIDTH), "");
        else
            buffer_add_byte(&line, *text);
    }
    buffer_add_string(&line, text && *text ? "..." : "");
    html_data_add_text(json, key, buffer_string(&line));
    buffer_free(&line);
}

static void add_files(struct buffer *json, const struct listing *listing)
{
    static const char *const states[] = {
        [SOURCE_MISSING] = "missing",     [SOURCE_WITHHELD] = "withheld", [SOURCE_SAME] = "same",
        [SOURCE_UNCHECKED] = "unchecked", [SOURCE_CHANGED] = "changed",   [SOURCE_NEWER] = "newer"
    };
    json_open_array(json, "files");
    VECTOR_EACH(&listing->files, file) {
        json_open_object(json, NULL);
        json_add_integer(json, "path", file->path);
        json_add_text(json, "state", states[file->source->state]);
        json_open_array(json, "lines");
        VECTOR_EACH(&file->lines, line) {
            json_open_array(json, NULL);
            json_add_integer(json, NULL, line->number);
            add_source_line(json, NULL, line->text);
            json_close_array(json);
        }
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_origin(struct buffer *json, const struct profile *profile, struct sources *sources,
                       const struct listing_instruction *instruction)
{
    json_open_object(json, "origin");
    json_add_integer(json, "function", profile_leaf(profile, instruction->origin)->function);
    json_add_integer(json, "file", instruction->file);
    json_add_integer(json, "line", instruction->line);
    add_source_line(json, "text",
                    source_text_line(sources_get(sources, instruction->file), instruction->line));
    json_close_object(json);
}

static void add_instructions(struct buffer *json, const struct profile *profile,
                             struct sources *sources, const struct listing *listing)
{
    const struct listing_instruction *placed = NULL;
    json_open_array(json, "instructions");
    VECTOR_EACH(&listing->instructions, each) {
        char address[24];
        snprintf(address, sizeof address, "%" PRIx64, each->address);
        json_open_object(json, NULL);
        json_add_text(json, "address", address);
        html_data_add_text(json, "text", each->text);
        if (each->target_name)
            html_data_add_text(json, "target", each->target_name);
        if (each->jump != LISTING_NO_JUMP)
            json_add_integer(json, "jump", each->jump);
        if (each->delay != DELAY_NONE)
            json_add_text(json, "delay", listing_delay_name(each->delay));
        if (each->starts_code_of && each->starts_code_of != listing->function)
            json_add_integer(json, "host", each->starts_code_of);
        if (each->line && (!placed || placed->line != each->line || placed->file != each->file)) {
            add_origin(json, profile, sources, each);
            placed = each;
        }
        json_close_object(json);
    }
    json_close_array(json);
}

/* The instruction at which each of the function's frames stands. */
static void add_places(struct buffer *json, const struct profile *profile,
                       const struct listing *listing)
{
    struct range_index places = { 0 };
    for (size_t i = 0; i < listing->instructions.count; i++) {
        const struct listing_instruction *each = &listing->instructions.items[i];
        uint64_t gap = i + 1 < listing->instructions.count ? each[1].address - each->address : 0;
        range_index_add(
            &places, each->address,
            each->address + (gap ? LESSER(gap, LONGEST_INSTRUCTION) : LONGEST_INSTRUCTION), i);
    }
    range_index_sort(&places);
    json_open_array(json, "places");
    for (size_t i = 1; i < profile->frames.count && listing->instructions.count > 0; i++) {
        const struct frame *frame = &profile->frames.items[i];
        const struct range *place = frame->function == listing->function && frame->address
                                        ? range_index_find(&places, frame->address)
                                        : NULL;
        if (place) {
            json_open_array(json, NULL);
            json_add_integer(json, NULL, (int64_t)i);
            json_add_integer(json, NULL, (int64_t)place->value);
            json_close_array(json);
        }
    }
    json_close_array(json);
    range_index_free(&places);
}

/* A listing spans the lines that have a cost, so it takes a metric in which the function has one.
 */
static struct listing *make_listing(const struct profile *profile, struct sources *sources,
                                    function_id function)
{
    struct listing *listing = listing_create(profile, sources, function, profile->default_metric,
                                             profile->code.count > 0);
    for (size_t i = 1; i < profile->metrics.count && !listing->cost.total; i++) {
        listing_free(listing);
        uint32_t metric = (profile->default_metric + i) % profile->metrics.count;
        listing = listing_create(profile, sources, function, metric, profile->code.count > 0);
    }
    return listing;
}

static void add_listing(struct buffer *json, const struct profile *profile, struct sources *sources,
                        function_id function)
{
    struct listing *listing = make_listing(profile, sources, function);
    char key[16];
    snprintf(key, sizeof key, "%" PRIu32, function);
    json_open_object(json, key);
    json_add_bool(json, "hasReplacedCode", listing->has_replaced_code);
    add_files(json, listing);
    add_instructions(json, profile, sources, listing);
    add_places(json, profile, listing);
    json_close_object(json);
    listing_free(listing);
}

void html_listings_add(struct buffer *json, const struct profile *profile, struct sources *sources)
{
    struct candidate *candidates = rank_functions(profile);
    size_t left =
        LESSER(GREATER(STACK_BUDGET / profile->stacks.count, LEAST_LISTINGS), MOST_LISTINGS);
    size_t end = json->size + MOST_BYTES;
    for (size_t i = 0; i < profile->functions.count && left > 0 && json->size < end; i++) {
        if (!candidates[i].has_place || candidates[i].weight <= 0)
            continue;
        add_listing(json, profile, sources, candidates[i].function);
        left--;
    }
    free(candidates);
}
