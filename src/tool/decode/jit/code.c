#include "tool/decode/jit/code.h"

#include "tool/disasm/capture.h"
#include "tool/model/builder.h"

enum { MAX_STORED_BYTES = 32 << 20, MAX_INLINED_METHODS = 4096 };
enum { LONGEST_INSTRUCTION = 15, MOST_SKIPPED_BYTES = 1024 };

typedef VECTOR(uint64_t) address_list;

struct storing {
    struct jit_code_store *store;
    struct jit_process *process;
    struct profile *profile;
    struct disassembler *disassembler;
    /* For a window: the values of the process's samples, by their last frames and functions. */
    struct word_map of_frame;
    struct word_map of_function;
    uint64_t whole;
};

static int ascending(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void sort_distinct(address_list *addresses)
{
    VECTOR_SORT(addresses, ascending);
    size_t count = 0;
    VECTOR_EACH(addresses, address) {
        if (count == 0 || addresses->items[count - 1] != *address)
            addresses->items[count++] = *address;
    }
    addresses->count = count;
}

/* Where a line or an inlined method begins or ends. */
static address_list find_boundaries(const struct jit_process *process,
                                    const struct jit_symbol *outermost)
{
    address_list boundaries = { 0 };
    VECTOR(const struct jit_symbol *) symbols = { 0 };
    VECTOR_PUSH(&symbols, outermost);
    for (size_t next = 0; next < symbols.count; next++) {
        const struct jit_symbol *symbol = symbols.items[next];
        for (uint32_t i = 0; i < symbol->line_count; i++)
            VECTOR_PUSH(&boundaries, symbol->start + symbol->lines[i].offset);
        for (const struct jit_symbol *inner = jit_process_inlined(process, symbol);
             inner && symbols.count < MAX_INLINED_METHODS; inner = inner->older) {
            VECTOR_PUSH(&symbols, inner);
            VECTOR_PUSH(&boundaries, inner->start);
            VECTOR_PUSH(&boundaries, inner->end);
        }
    }
    VECTOR_FREE(&symbols);
    return boundaries;
}

static void add_lines(const struct storing *storing, const struct jit_use *use, struct code *code)
{
    address_list boundaries = find_boundaries(storing->process, use->symbol);
    if (boundaries.count == 0)
        return;
    VECTOR_PUSH(&boundaries, code->address);
    sort_distinct(&boundaries);
    struct code_line *lines =
        arena_allocate(&storing->profile->arena, boundaries.count * sizeof *lines);
    VECTOR_EACH(&boundaries, address) {
        if (*address - code->address < code->size)
            lines[code->line_count++] =
                (struct code_line){ *address, jit_frames_push(storing->process->frames, use,
                                                              *address, 0, 0) };
    }
    code->lines = lines;
    VECTOR_FREE(&boundaries);
}

static string_id name_target(const struct storing *storing, uint64_t address, int64_t time_ns)
{
    struct profile *profile = storing->profile;
    VECTOR_EACH(&storing->process->image->modules, module) {
        if (address < module->record.start || address >= module->record.end)
            continue;
        frame_id frame = symbolizer_resolve(module->binary, address - module->record.bias).items[0];
        return profile->functions.items[profile->frames.items[frame].function].name;
    }
    struct jit_span ignored = { 0 };
    const struct jit_symbol *symbol =
        jit_process_find(storing->process, address, time_ns, &ignored);
    return symbol && symbol->start == address ? jit_frames_name(profile, symbol) : 0;
}

/* What it calls need not have been sampled, nor be generated. */
static void add_targets(const struct storing *storing, int64_t time_ns, struct code *code)
{
    address_list addresses = { 0 };
    struct cursor bytes = cursor_over(code->bytes, code->size);
    for (struct instruction next;
         disassembler_next(storing->disassembler, &bytes, code->address, &next);) {
        if (next.target && next.flow != FLOW_ONWARD && next.target - code->address >= code->size)
            VECTOR_PUSH(&addresses, next.target);
    }
    if (addresses.count == 0)
        return;
    sort_distinct(&addresses);
    struct code_target *targets =
        arena_allocate(&storing->profile->arena, addresses.count * sizeof *targets);
    VECTOR_EACH(&addresses, address) {
        string_id name = name_target(storing, *address, time_ns);
        if (name)
            targets[code->target_count++] = (struct code_target){ *address, name };
    }
    code->targets = targets;
    VECTOR_FREE(&addresses);
}

static bool has_room(const struct storing *storing, size_t size)
{
    bool has = size <= MAX_STORED_BYTES - storing->store->bytes;
    if (!has)
        builder_note(
            storing->profile, NOTE_HINT,
            "only 32 MiB of the sampled code of JITs is kept, so annotate --asm lacks some "
            "functions; profile a shorter run");
    return has;
}

/* Forked workers all have the same code. */
static void store_piece(const struct storing *storing, const struct jit_use *use, uint64_t address,
                        const uint8_t *bytes, size_t size)
{
    uint64_t hash = hash_combine(hash_combine(hash_bytes(bytes, size), address), use->function);
    if ((*word_map_at(&storing->store->pieces, hash))++ > 0)
        return;
    storing->store->bytes += size;
    struct code code = { .function = use->function,
                         .address = address,
                         .bytes = arena_copy(&storing->profile->arena, bytes, size),
                         .size = size };
    if (use->symbol)
        add_lines(storing, use, &code);
    add_targets(storing, use->time_ns, &code);
    VECTOR_PUSH(&storing->profile->code, code);
}

/* A range may begin inside an instruction. Decodings from each of its first bytes soon meet, and
 * one of them was right. Returns where they meet. */
static size_t find_first_instruction(const struct storing *storing, const struct buffer *piece)
{
    if (storing->profile->architecture != ARCHITECTURE_X86_64)
        return 0;
    uint32_t starts = (1U << LONGEST_INSTRUCTION) - 1; /* a bit for each byte from `offset` on */
    for (size_t offset = 0; offset < LESSER(piece->size, MOST_SKIPPED_BYTES);
         offset++, starts >>= 1) {
        if (starts == 1)
            return offset;
        struct cursor bytes = cursor_over(piece->bytes + offset, piece->size - offset);
        struct instruction next;
        if ((starts & 1) && disassembler_next(storing->disassembler, &bytes, 0, &next))
            starts |= 1U << next.size;
    }
    return 0;
}

/* Leaves out what may be the first half of an instruction. */
static size_t size_of_whole_instructions(const struct storing *storing, struct cursor bytes)
{
    struct instruction next;
    while (cursor_left(&bytes) >= LONGEST_INSTRUCTION)
        disassembler_next(storing->disassembler, &bytes, 0, &next);
    return cursor_offset(&bytes);
}

/* Of a large function, only the ranges around its samples may be known. */
static void store_use(const struct storing *storing, const struct jit_use *use)
{
    if (use->symbol && use->symbol->bytes) {
        if (has_room(storing, use->end - use->start))
            store_piece(storing, use, use->start, use->symbol->bytes, use->end - use->start);
        return;
    }
    const struct jit_history *history = &storing->process->history;
    struct buffer piece = { 0 };
    for (uint64_t address = use->start; address < use->end; buffer_resize(&piece, 0)) {
        size_t next = jit_history_rank(history, address, INT64_MIN);
        if (next == history->blocks.count || history->blocks.items[next].address >= use->end)
            break;
        uint64_t start = GREATER(address, history->blocks.items[next].address);
        for (size_t size = 1; size > 0; buffer_resize(&piece, piece.size + size))
            size = jit_history_read(
                history, start + piece.size, LESSER(use->end - start - piece.size, JIT_BLOCK_BYTES),
                use->time_ns, (uint8_t *)buffer_reserve(&piece, JIT_BLOCK_BYTES), NULL);
        if (piece.size == 0 || !has_room(storing, piece.size))
            break;
        size_t first = start == use->start ? 0 : find_first_instruction(storing, &piece);
        address = start + piece.size;
        struct cursor bytes = cursor_over(piece.bytes + first, piece.size - first);
        size_t size =
            address == use->end ? cursor_left(&bytes) : size_of_whole_instructions(storing, bytes);
        if (size > 0)
            store_piece(storing, use, start + first, bytes.next, size);
    }
    buffer_free(&piece);
}

static void weigh_leaves(struct storing *storing)
{
    const struct profile *profile = storing->profile;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        if (profile->threads.items[sample->thread].process != storing->process->image->process)
            continue;
        uint64_t value = (uint64_t)profile_sample_values(profile, i)[profile->default_metric];
        *word_map_at(&storing->of_frame, profile->stacks.items[sample->stack].frame) += value;
        *word_map_at(&storing->of_function, profile_leaf(profile, sample->stack)->function) +=
            value;
        storing->whole += value;
    }
}

/* `frame` is 0 for any of the function's. */
static bool is_wanted(const struct storing *storing, function_id function, frame_id frame)
{
    if (!storing->process->image->finalize->window)
        return true;
    const uint64_t *value = word_map_find(&storing->of_function, function);
    return value && (double)*value >= (double)storing->whole * CAPTURE_HOT_SHARE &&
           (!frame || word_map_find(&storing->of_frame, frame));
}

static int by_place(const void *left_item, const void *right_item)
{
    const struct jit_use *left = left_item;
    const struct jit_use *right = right_item;
    return left->function != right->function ? COMPARE(left->function, right->function)
                                             : COMPARE(left->start, right->start);
}

/* The blocks of a compiled method lie among those of others. Each gets those that were sampled. */
static void store_compiled_methods(const struct storing *storing)
{
    struct profile *profile = storing->profile;
    struct jit_regions blocks = { .history = &storing->process->history,
                                  .architecture = profile->architecture,
                                  .ignores_branches = true };
    VECTOR(struct jit_use) uses = { 0 };
    for (size_t id = storing->process->first_frame; id < profile->frames.count; id++) {
        const struct frame *frame = &profile->frames.items[id];
        bool is_compiled = frame->category == CATEGORY_JIT_CODE && frame->address &&
                           profile->functions.items[frame->function].kind == FUNCTION_INTERPRETED;
        const struct jit_region *block =
            is_compiled && is_wanted(storing, frame->function, id)
                ? jit_regions_find(&blocks, frame->address, JIT_AT_THE_END)
                : NULL;
        if (!block)
            continue;
        /* Where the known bytes begin, an instruction need not. */
        bool is_cut = !jit_history_block(blocks.history, block->start - 1, JIT_AT_THE_END, NULL);
        VECTOR_PUSH(&uses, (struct jit_use){ NULL, block->start - is_cut, block->end,
                                             JIT_AT_THE_END, frame->function });
    }
    VECTOR_SORT(&uses, by_place);
    for (size_t i = 0; i < uses.count;) {
        struct jit_use joined = uses.items[i];
        for (; i < uses.count && uses.items[i].function == joined.function &&
               uses.items[i].start <= joined.end;
             i++)
            joined.end = GREATER(joined.end, uses.items[i].end);
        store_use(storing, &joined);
    }
    VECTOR_FREE(&uses);
    jit_regions_free(&blocks);
}

void jit_code_store(struct jit_code_store *store, struct jit_process *process)
{
    if (!process->frames && process->history.blocks.count == 0)
        return;
    struct profile *profile = process->image->finalize->profile;
    struct storing storing = { store, process, profile,
                               disassembler_create(profile->architecture, false) };
    if (!storing.disassembler)
        return;
    if (process->image->finalize->window)
        weigh_leaves(&storing);
    VECTOR_EACH(&jit_frames_of(process)->uses, use) {
        if (is_wanted(&storing, use->function, 0))
            store_use(&storing, use);
    }
    store_compiled_methods(&storing);
    word_map_free(&storing.of_frame);
    word_map_free(&storing.of_function);
    disassembler_free(storing.disassembler);
}
