#include <inttypes.h>

#include "tool/util/escape.h"
#include "tool/util/file.h"
#include "tool/views/annotate_jumps.h"
#include "tool/views/annotate_parts.h"

enum { LONGEST_INLINED_NAME = 60 };

struct printer {
    const struct annotation *annotation;
    const struct listing_instruction *instructions;
    struct jumps jumps;
    int address_digits;
    const struct listing_instruction *last_with_line; /* NULL after a gap */
};

static const char *name_of(const struct profile *profile, function_id function)
{
    return profile_string(profile, profile->functions.items[function].name);
}

/* Starts a row that stands before an instruction. */
static struct annotate_row start_remark(const struct printer *printer, size_t index)
{
    struct annotate_row row = annotate_row_start(printer->annotation, (struct listing_cost){ 0 });
    struct buffer lanes = { 0 };
    jumps_draw_before(&printer->jumps, index, &lanes);
    annotate_row_add(&row, STYLE_DIM, "%*s %s", printer->address_digits, "", buffer_string(&lanes));
    buffer_free(&lanes);
    return row;
}

/* " [square, inlined at harmonic.c:23]", where that is a line of the listed function. */
static void add_inlined(const struct printer *printer, stack_id origin, struct annotate_row *row)
{
    const struct profile *profile = printer->annotation->profile;
    const struct frame *inner = profile_leaf(profile, origin);
    if (!inner->is_inlined)
        return;
    stack_id outer = profile->stacks.items[origin].parent;
    function_id listed = printer->annotation->listing->function;
    while (inner->function != listed && profile_leaf(profile, outer)->is_inlined &&
           profile_leaf(profile, outer)->function != listed)
        outer = profile->stacks.items[outer].parent;
    const struct frame *call = profile_leaf(profile, outer);

    struct buffer escaped = { 0 };
    struct buffer name = { 0 };
    escape_plain(&escaped, name_of(profile, inner->function));
    terminal_fit(row->terminal, &name, buffer_string(&escaped), LONGEST_INLINED_NAME);
    if (inner->function == listed)
        annotate_row_add(row, STYLE_GREEN, " [inlined");
    else
        annotate_row_add(row, STYLE_GREEN, " [%s, inlined", buffer_string(&name));
    if (call->line)
        annotate_row_add(row, STYLE_GREEN, " at %s:%u",
                         file_base_name(profile_string(profile, call->file)), call->line);
    annotate_row_add(row, STYLE_GREEN, "]");
    buffer_free(&name);
    buffer_free(&escaped);
}

static void print_line_if_new(struct printer *printer, size_t index)
{
    const struct listing_instruction *instruction = &printer->instructions[index];
    const struct listing_instruction *last = printer->last_with_line;
    if (!instruction->line || (last && last->origin == instruction->origin &&
                               last->file == instruction->file && last->line == instruction->line))
        return;
    printer->last_with_line = instruction;
    const struct annotation *annotation = printer->annotation;
    const char *text =
        source_text_line(sources_get(annotation->sources, instruction->file), instruction->line);
    struct annotate_row row = start_remark(printer, index);
    annotate_row_add(&row, STYLE_CYAN, "%s:%u",
                     file_base_name(profile_string(annotation->profile, instruction->file)),
                     instruction->line);
    add_inlined(printer, instruction->origin, &row);
    if (text)
        annotate_row_add(&row, STYLE_CYAN, "  %s", text + strspn(text, " \t"));
    annotate_row_print(&row);
}

static void print_instruction(const struct printer *printer, size_t index)
{
    const struct annotation *annotation = printer->annotation;
    const struct listing_instruction *instruction = &printer->instructions[index];
    int64_t blamed = instruction->blamed;
    enum style style = annotate_heat(annotation, GREATER(instruction->cost.total, blamed));
    struct annotate_row row = annotate_row_start(annotation, instruction->cost);
    struct buffer lanes = { 0 };
    jumps_draw_at(&printer->jumps, index, &lanes);
    annotate_row_add(&row, STYLE_DIM, "%*" PRIx64 " %s  ", printer->address_digits,
                     instruction->address, buffer_string(&lanes));
    buffer_free(&lanes);
    annotate_row_add(&row, style, "%s", instruction->text);
    if (instruction->target_name)
        annotate_row_add(&row, STYLE_GREEN, " <%s>", instruction->target_name);
    if (instruction->delay)
        annotate_row_add(&row, STYLE_BOLD, "  <- %.1f%%, likely this %s",
                         annotate_percent(annotation, blamed),
                         listing_delay_name(instruction->delay));
    else if (instruction->waits_for && instruction->waits_for + 1 != instruction)
        annotate_row_add(&row, STYLE_DIM, "  (after the %s at %" PRIx64 ")",
                         listing_delay_name(instruction->waits_for->delay),
                         instruction->waits_for->address);
    annotate_row_print(&row);
}

static void print_titles(const struct annotation *annotation, function_id host)
{
    struct annotate_row row = annotate_row_of_titles(annotation);
    if (host == annotation->listing->function)
        annotate_row_add(&row, STYLE_BOLD, "instructions");
    else
        annotate_row_add(&row, STYLE_BOLD, "inlined in %s", name_of(annotation->profile, host));
    fputc('\n', annotation->terminal->stream);
    annotate_row_print(&row);
}

/* Prints one stretch of code, unless nothing of it is shown. */
static void print_code(struct printer *printer, const bool *is_shown, size_t first, size_t end)
{
    if (!memchr(is_shown + first, true, end - first))
        return;
    print_titles(printer->annotation, printer->instructions[first].starts_code_of);
    printer->last_with_line = NULL;
    for (size_t next = first; next < end;) {
        if (is_shown[next]) {
            print_line_if_new(printer, next);
            print_instruction(printer, next++);
            continue;
        }
        struct annotate_row row = start_remark(printer, next);
        annotate_add_gap(&row, is_shown, end, &next, "instruction");
        annotate_row_print(&row);
        printer->last_with_line = NULL;
    }
}

void annotate_print_instructions(const struct annotation *annotation)
{
    const struct listing *listing = annotation->listing;
    size_t count = listing->instructions.count;
    if (count == 0)
        return;
    const struct listing_instruction *instructions = listing->instructions.items;
    int64_t *totals = memory_allocate(count, sizeof *totals);
    for (size_t i = 0; i < count; i++)
        totals[i] = instructions[i].blamed ? instructions[i].blamed : instructions[i].cost.total;
    bool *is_shown = annotate_choose_rows(annotation, totals, count);
    struct printer printer = {
        .annotation = annotation,
        .instructions = instructions,
        .jumps = jumps_lay_out(listing, is_shown, annotation->terminal->has_unicode),
        .address_digits = snprintf(NULL, 0, "%" PRIx64, instructions[count - 1].address),
    };
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && !instructions[end].starts_code_of)
            end++;
        print_code(&printer, is_shown, first, end);
    }
    if (listing->without_instruction.total) {
        struct annotate_row row = annotate_row_start(annotation, listing->without_instruction);
        bool is_interpreted =
            annotation->profile->functions.items[listing->function].kind == FUNCTION_INTERPRETED;
        annotate_row_add(
            &row, STYLE_DIM,
            is_interpreted ? "(interpreted, in the methods it calls, or in code that was not kept)"
                           : "(in code that was not kept)");
        annotate_row_print(&row);
    }
    jumps_free(&printer.jumps);
    free(is_shown);
    free(totals);
}
