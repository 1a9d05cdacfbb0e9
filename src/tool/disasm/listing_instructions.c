#include "tool/disasm/delays.h"
#include "tool/disasm/disassembler.h"
#include "tool/disasm/visits.h"
#include "tool/symbols/range_index.h"

struct reader {
    struct listing *listing;
    const struct profile *profile;
    struct disassembler *disassembler;
    bool *has_function;            /* for each stack */
    struct range_index places;     /* of the instructions, whose indexes are the values */
    VECTOR(uint64_t) jump_targets; /* one an instruction, or 0 */
};

static bool *find_stacks_with(const struct profile *profile, function_id function)
{
    bool *has = memory_allocate(profile->stacks.count, sizeof *has);
    for (stack_id id = 1; id < profile->stacks.count; id++)
        has[id] = has[profile->stacks.items[id].parent] ||
                  profile_leaf(profile, id)->function == function;
    return has;
}

static bool is_relevant(const struct reader *reader, const struct code *code)
{
    bool found = code->function == reader->listing->function;
    for (size_t i = 0; !found && i < code->line_count; i++)
        found = reader->has_function[code->lines[i].stack];
    return found;
}

static int by_address(const void *wanted, const void *target)
{
    return COMPARE(*(const uint64_t *)wanted, ((const struct code_target *)target)->address);
}

static const char *target_name(const struct profile *profile, const struct code *code,
                               uint64_t address)
{
    const struct code_target *target =
        code->target_count
            ? bsearch(&address, code->targets, code->target_count, sizeof *target, by_address)
            : NULL;
    return target ? profile_string(profile, target->name) : NULL;
}

static void add_code(struct reader *reader, const struct code *code)
{
    struct listing *listing = reader->listing;
    struct cursor bytes = cursor_over(code->bytes, code->size);
    function_id starts_code_of = code->function;
    stack_id origin = 0;
    size_t next_line = 0;
    for (struct instruction next;
         disassembler_next(reader->disassembler, &bytes, code->address, &next);) {
        while (next_line < code->line_count && code->lines[next_line].address <= next.address)
            origin = code->lines[next_line++].stack;
        if (code->function != listing->function && !reader->has_function[origin])
            continue;
        struct listing_instruction instruction = {
            .address = next.address,
            .text = arena_copy(&listing->arena, next.text, strlen(next.text)),
            .target_name = target_name(reader->profile, code, next.target),
            .jump = LISTING_NO_JUMP,
            .size = next.size,
            .flow = next.flow,
            .delay = next.delay,
            .starts_code_of = starts_code_of,
            .origin = origin,
            .file = profile_leaf(reader->profile, origin)->file,
            .line = profile_leaf(reader->profile, origin)->line,
        };
        starts_code_of = 0;
        range_index_add(&reader->places, next.address, next.address + next.size,
                        VECTOR_PUSH(&listing->instructions, instruction));
        VECTOR_PUSH(&reader->jump_targets,
                    next.flow == FLOW_JUMP || next.flow == FLOW_BRANCH ? next.target : 0);
    }
}

static int by_start(const void *left_item, const void *right_item)
{
    const struct code *left = *(const struct code *const *)left_item;
    const struct code *right = *(const struct code *const *)right_item;
    return left->address != right->address ? COMPARE(left->address, right->address)
                                           : COMPARE(left, right);
}

static void add_all_code(struct reader *reader)
{
    VECTOR(const struct code *) relevant = { 0 };
    VECTOR_EACH(&reader->profile->code, code) {
        if (is_relevant(reader, code))
            VECTOR_PUSH(&relevant, code);
    }
    VECTOR_SORT(&relevant, by_start);
    const struct code *last = NULL;
    VECTOR_EACH(&relevant, each) {
        const struct code *code = *each;
        if (last && code->address - last->address < last->size) {
            size_t offset = code->address - last->address;
            bool agrees = memcmp(last->bytes + offset, code->bytes,
                                 LESSER(last->size - offset, code->size)) == 0;
            reader->listing->has_replaced_code |= !agrees;
            if (agrees && code->size <= last->size - offset)
                continue;
        }
        add_code(reader, code);
        last = code;
    }
    VECTOR_FREE(&relevant);
    range_index_sort(&reader->places);
}

static void link_jumps(struct reader *reader)
{
    for (size_t i = 0; i < reader->jump_targets.count; i++) {
        uint64_t target = reader->jump_targets.items[i];
        const struct range *place = target ? range_index_find(&reader->places, target) : NULL;
        if (place && place->start == target)
            reader->listing->instructions.items[i].jump = (int32_t)place->value;
    }
}

static void add_costs(struct reader *reader, visit_vector *visits)
{
    struct listing *listing = reader->listing;
    size_t count = listing->instructions.count;
    int64_t *interrupted = memory_allocate(count + 1, sizeof *interrupted);
    VECTOR_EACH(visits, visit) {
        const struct frame *frame = visit->frame;
        const struct range *place =
            frame->address ? range_index_find(&reader->places, frame->address) : NULL;
        visit->row = place ? place->value : count;
        if (!place)
            continue;
        struct listing_instruction *instruction = &listing->instructions.items[visit->row];
        /* A caller's address lies inside its call, but a sample's is where one starts. */
        interrupted[visit->row] += frame->address == place->start ? visit->total : 0;
        /* Generated code may have no line table, while its samples know their lines. */
        if (!instruction->origin && frame->line) {
            instruction->file =
                frame->file ? frame->file : reader->profile->functions.items[frame->function].file;
            instruction->line = frame->line;
        }
    }
    struct listing_cost *costs = visits_sum(visits, count + 1, true);
    for (size_t i = 0; i < count; i++)
        listing->instructions.items[i].cost = costs[i];
    listing->without_instruction = costs[count];
    bool is_exact = reader->profile->metrics.items[listing->metric].flags & METRIC_EXACT;
    delays_blame(listing, is_exact ? NULL : interrupted);
    free(costs);
    free(interrupted);
}

void listing_add_instructions(struct listing *listing, const struct profile *profile,
                              visit_vector *visits)
{
    struct reader reader = {
        .listing = listing,
        .profile = profile,
        .disassembler = disassembler_create(profile->architecture, true),
        .has_function = find_stacks_with(profile, listing->function),
    };
    if (reader.disassembler)
        add_all_code(&reader);
    link_jumps(&reader);
    add_costs(&reader, visits);
    VECTOR_FREE(&reader.jump_targets);
    range_index_free(&reader.places);
    free(reader.has_function);
    disassembler_free(reader.disassembler);
}
