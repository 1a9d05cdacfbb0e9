#include "tool/disasm/capture.h"

#include "tool/disasm/disassembler.h"
#include "tool/disasm/hints.h"
#include "tool/model/builder.h"
#include "tool/symbols/function_rows.h"

/* The budget, in rough bytes before compression. It grows with the profile, so that code stays a
 * modest part of any file. */
enum {
    BASE_BUDGET = 192 * 1024,
    BUDGET_PER_STACK = 8,
    LARGEST_BUDGET = 8 * 1024 * 1024,
    HOT_SPOTS_BUDGET = 24 * 1024,
    COST_OF_LINE = 6,
    COST_OF_TARGET = 8,
};

/* Code with this share of the leaves is kept even when the budget is spent. */
#define ESSENTIAL_SHARE 0.005
/* A caller's code explains less than that of a leaf. */
#define WORTH_OF_TOTAL 0.05

struct candidate {
    struct binary *binary;
    function_id function;
    uint64_t start;
    uint64_t end;
    struct weight weight;
};

typedef VECTOR(struct candidate) candidate_vector;
typedef VECTOR(struct code_target) target_vector;

static struct binary *binary_of(const struct symbolizer *symbolizer, struct word_map *known,
                                module_id module)
{
    if (!word_map_find(known, module))
        *word_map_at(known, module) = (uintptr_t)symbolizer_binary_of_module(symbolizer, module);
    return (struct binary *)(uintptr_t)*word_map_find(known, module);
}

static void find_candidates(const struct profile *profile, const struct symbolizer *symbolizer,
                            const struct weight *weights, enum capture_extent extent,
                            candidate_vector *candidates)
{
    struct word_map binaries = { 0 };
    struct word_map places = { 0 };
    /* Memory is charged to their callers, so only time is shown in them. */
    unsigned hidden = profile_find_metric(profile, "cpu") < 0 ? FUNCTION_ALLOCATOR : 0;
    for (size_t i = 1; i < profile->frames.count; i++) {
        const struct frame *frame = &profile->frames.items[i];
        const struct function *function = &profile->functions.items[frame->function];
        if ((extent == CAPTURE_ALL ? weights[i].total : weights[i].self) == 0 || !frame->address ||
            function->kind != FUNCTION_NATIVE || (function->flags & hidden))
            continue;
        struct binary *binary = binary_of(symbolizer, &binaries, function->module);
        if (!binary || !binary->file)
            continue;
        struct piece piece = binary_piece(binary, frame->address);
        if (piece.start == piece.end)
            continue;
        uint64_t *place = word_map_at(&places, hash_combine(frame->function, piece.start));
        *place = *place ? *place : places.entries.count;
        VECTOR_EXTEND(candidates, *place);
        struct candidate *candidate = &candidates->items[*place - 1];
        struct weight sum = { candidate->weight.self + weights[i].self,
                              candidate->weight.total + weights[i].total };
        *candidate = (struct candidate){ binary, frame->function, piece.start, piece.end, sum };
    }
    word_map_free(&places);
    word_map_free(&binaries);
}

static double worth(const struct candidate *candidate)
{
    return candidate->weight.self + WORTH_OF_TOTAL * LESSER(candidate->weight.total, 1);
}

static int worthiest_first(const void *left, const void *right)
{
    return COMPARE(worth(right), worth(left));
}

static int by_address(const void *left, const void *right)
{
    return COMPARE(((const struct code_target *)left)->address,
                   ((const struct code_target *)right)->address);
}

/* The distinct addresses outside the code that it refers to, without names. */
static target_vector find_targets(struct disassembler *disassembler, const struct code *code)
{
    target_vector targets = { 0 };
    struct cursor bytes = cursor_over(code->bytes, code->size);
    for (struct instruction next; disassembler_next(disassembler, &bytes, code->address, &next);) {
        if (next.target && (next.target - code->address >= code->size || next.flow == FLOW_CALL))
            VECTOR_PUSH(&targets, (struct code_target){ next.target });
    }
    VECTOR_SORT(&targets, by_address);
    size_t count = 0;
    VECTOR_EACH(&targets, target) {
        if (count == 0 || targets.items[count - 1].address != target->address)
            targets.items[count++] = *target;
    }
    targets.count = count;
    return targets;
}

/* Gives the code those of `targets` that have names, and frees the vector. */
static void keep_targets(struct profile *profile, struct code *code, target_vector *targets)
{
    code->target_count = 0;
    VECTOR_EACH(targets, target) {
        if (target->name)
            targets->items[code->target_count++] = *target;
    }
    if (code->target_count)
        code->targets = arena_copy(&profile->arena, targets->items,
                                   code->target_count * sizeof *targets->items);
    VECTOR_FREE(targets);
}

static void add_lines(struct binary *binary, struct disassembler *disassembler, struct code *code)
{
    VECTOR(struct code_line) lines = { 0 };
    struct cursor bytes = cursor_over(code->bytes, code->size);
    stack_id last = 0;
    for (struct instruction next; disassembler_next(disassembler, &bytes, code->address, &next);) {
        stack_id stack = symbolizer_code_stack(binary, next.address);
        if (stack != last)
            VECTOR_PUSH(&lines, (struct code_line){ next.address, stack });
        last = stack;
    }
    if (lines.count)
        code->lines =
            arena_copy(&binary->profile->arena, lines.items, lines.count * sizeof *lines.items);
    code->line_count = lines.count;
    VECTOR_FREE(&lines);
}

/* Returns what it cost. */
static int64_t capture_piece(struct profile *profile, const struct candidate *candidate)
{
    struct binary *binary = candidate->binary;
    struct cursor stored = elf_file_bytes_at(binary->file, candidate->start);
    size_t size = LESSER(candidate->end - candidate->start, cursor_left(&stored));
    if (profile->architecture == ARCHITECTURE_UNKNOWN)
        profile->architecture = binary->file->architecture;
    struct disassembler *disassembler = size && profile->architecture == binary->file->architecture
                                            ? disassembler_create(profile->architecture, false)
                                            : NULL;
    if (!disassembler)
        return 0;
    struct code code = {
        .function = candidate->function,
        .address = candidate->start,
        .bytes = arena_copy(&profile->arena, stored.start, size),
        .size = size,
    };
    target_vector targets = find_targets(disassembler, &code);
    VECTOR_EACH(&targets, target) {
        struct buffer name = { 0 };
        if (function_rows_name_address(binary, target->address, &name))
            target->name = builder_bytes(profile, name.bytes, name.size);
        buffer_free(&name);
    }
    keep_targets(profile, &code, &targets);
    if (binary->debug)
        add_lines(binary, disassembler, &code);
    disassembler_free(disassembler);
    VECTOR_PUSH(&profile->code, code);
    return (int64_t)code.size + code.line_count * COST_OF_LINE + code.target_count * COST_OF_TARGET;
}

/* Generated code mostly calls other generated code of its process. Where one address has held
 * several functions, the name is left out. */
static string_id name_generated(struct profile *profile, const struct range_index *ranges,
                                const struct code *caller, uint64_t address)
{
    const struct range *range = range_index_find(ranges, address);
    if (!range)
        return 0;
    const struct code *callee = &profile->code.items[range->value];
    const struct range *outer =
        range->enclosing ? &ranges->ranges.items[range->enclosing - 1] : NULL;
    if (outer && profile->code.items[outer->value].function != callee->function)
        return 0;
    const struct function *function = &profile->functions.items[callee->function];
    if (function->kind == FUNCTION_GENERATED &&
        function->module != profile->functions.items[caller->function].module)
        return 0;
    if (address == callee->address)
        return function->name;
    return builder_format(profile, "%s+0x%x", profile_string(profile, function->name),
                          (unsigned)(address - callee->address));
}

static void name_generated_targets(struct profile *profile)
{
    struct disassembler *disassembler = disassembler_create(profile->architecture, false);
    struct range_index ranges = { 0 };
    VECTOR_EACH(&profile->code, code)
        range_index_add(&ranges, code->address, code->address + code->size,
                        code - profile->code.items);
    range_index_sort(&ranges);
    for (size_t i = 0; disassembler && i < profile->code.count; i++) {
        struct code *code = &profile->code.items[i];
        target_vector targets = find_targets(disassembler, code);
        VECTOR_EACH(&targets, target) {
            const struct code_target *given =
                code->target_count
                    ? bsearch(target, code->targets, code->target_count, sizeof *target, by_address)
                    : NULL;
            target->name =
                given ? given->name : name_generated(profile, &ranges, code, target->address);
        }
        keep_targets(profile, code, &targets);
    }
    range_index_free(&ranges);
    disassembler_free(disassembler);
}

void capture_code(struct profile *profile, struct symbolizer *symbolizer,
                  enum capture_extent extent)
{
    name_generated_targets(profile);
    struct weight *weights = weights_of_frames(profile);
    hints_add(profile, symbolizer, weights, profile->frames.count);
    candidate_vector candidates = { 0 };
    find_candidates(profile, symbolizer, weights, extent, &candidates);
    free(weights);
    VECTOR_SORT(&candidates, worthiest_first);

    bool is_all = extent == CAPTURE_ALL;
    int64_t left =
        is_all ? LESSER(BASE_BUDGET + BUDGET_PER_STACK * profile->stacks.count, LARGEST_BUDGET)
               : HOT_SPOTS_BUDGET;
    VECTOR_EACH(&candidates, candidate) {
        uint64_t size = candidate->end - candidate->start;
        bool is_essential =
            is_all && candidate->weight.self >= ESSENTIAL_SHARE && left > -LARGEST_BUDGET;
        bool is_wanted = is_all || candidate->weight.self >= CAPTURE_HOT_SHARE;
        if (is_wanted && size <= LARGEST_BUDGET && ((int64_t)size <= left || is_essential))
            left -= capture_piece(profile, candidate);
    }
    VECTOR_FREE(&candidates);
}

/* Only a build id can prove that a file is still the one that ran. */
static struct binary *reopen(const struct profile *profile, struct symbolizer *symbolizer,
                             module_id id)
{
    const struct module *module = &profile->modules.items[id];
    uint8_t build_id[BUILD_ID_LARGEST];
    struct binary_identity identity = {
        .path = profile_string(profile, module->path),
        .build_id = build_id,
        .build_id_size = build_id_parse(profile_string(profile, module->build_id), build_id),
    };
    if (identity.build_id_size == 0)
        return NULL;
    struct binary *binary = symbolizer_binary(symbolizer, &identity);
    binary->module = id;
    binary_open(binary);
    return binary->file ? binary : NULL;
}

/* The frame whose machine code a stack ends in. */
static const struct frame *host_frame(const struct profile *profile, stack_id stack)
{
    while (profile_leaf(profile, stack)->is_inlined)
        stack = profile->stacks.items[stack].parent;
    return profile_leaf(profile, stack);
}

static bool has_code(const struct profile *profile, const struct frame *frame)
{
    VECTOR_EACH(&profile->code, code) {
        if (code->function == frame->function && frame->address - code->address < code->size)
            return true;
    }
    return false;
}

/* An importer may have kept other addresses than the file's: the name is the check on that. */
static bool agrees_with(struct binary *binary, struct frame frame)
{
    frame_id own = symbolizer_resolve(binary, frame.address).items[0];
    const struct profile *profile = binary->profile;
    return profile->functions.items[profile->frames.items[own].function].name ==
           profile->functions.items[frame.function].name;
}

void capture_missing_code(struct profile *profile, function_id function)
{
    if (profile->functions.items[function].kind != FUNCTION_NATIVE)
        return;
    struct symbolizer *symbolizer = symbolizer_create(profile);
    struct word_map seen = { 0 };
    for (stack_id id = 1, count = profile->stacks.count; id < count; id++) {
        if (profile_leaf(profile, id)->function != function)
            continue;
        struct frame host = *host_frame(profile, id);
        if (!host.address || (*word_map_at(&seen, host.address))++ || has_code(profile, &host))
            continue;
        struct binary *binary =
            reopen(profile, symbolizer, profile->functions.items[function].module);
        if (!binary || !agrees_with(binary, host))
            continue;
        struct piece piece = binary_piece(binary, host.address);
        if (piece.end - piece.start <= LARGEST_BUDGET)
            capture_piece(profile,
                          &(struct candidate){ binary, host.function, piece.start, piece.end });
    }
    word_map_free(&seen);
    symbolizer_free(symbolizer);
}
