#include "common/unwind/scan.h"

#include "common/unwind/restore.h"

enum { CODE_BYTES = 256, TURN_COUNT = 1024, OFFSET_BITS = 24, MAX_GUESSES = 2 };
/* The most instructions to follow. Generated code gets fewer, for its rules are not cached. */
enum {
    MAX_INSTRUCTIONS = 4096,
    GENERATED_INSTRUCTIONS = 512,

    FAR_INSTRUCTIONS = 8192
};

/* A register's value at the start of the scan plus an offset, or the word at that address. */
struct value {
    bool is_known : 1;
    bool is_loaded : 1;
    unsigned base : 6;
    signed offset : OFFSET_BITS;
};

/* One path through the code. */
struct path {
    uintptr_t pc;
    struct value values[MACHINE_COLUMN_COUNT];
    /* Where the path first stored each register's starting value. */
    struct value slots[MACHINE_COLUMN_COUNT];
    struct value sp_at_call; /* the highest */
    bool tracks_scratch;     /* scratch registers get slots too, for one may hold sp */
    bool has_epilogue;
    bool may_have_left; /* it has jumped since then */
    bool follows_call;
    bool may_have_overrun;
};

struct scan {
    struct stack_window *memory;
    size_t instructions_left;
    uintptr_t code_address;
    size_t code_size;
    uint8_t code[CODE_BYTES];
    /* Each branch is passed and taken by turns. That leaves every loop and in time tries every
     * path, with no stack of states. */
    uint8_t turns[TURN_COUNT / 8];
    bool skips_ahead; /* a branch that leads forward is taken first */
    struct path path;
};

static const struct value unknown;

static struct value value_of(unsigned base)
{
    return (struct value){ .is_known = true, .base = base };
}

static bool is_same(struct value left, struct value right)
{
    return left.is_known && right.is_known && left.is_loaded == right.is_loaded &&
           left.base == right.base && left.offset == right.offset;
}

static bool is_stack_address(struct value value)
{
    return value.is_known && !value.is_loaded &&
           (value.base == UNWIND_SP || value.base == UNWIND_FP);
}

static struct value plus(struct value value, int64_t offset)
{
    int64_t sum = value.offset + offset;
    if (offset == 0)
        return value;
    if (!value.is_known || value.is_loaded || sum < -RULE_OFFSET_LIMIT || sum >= RULE_OFFSET_LIMIT)
        return unknown;
    value.offset = (int)sum;
    return value;
}

static struct value load(const struct path *path, struct value address)
{
    if (!is_stack_address(address))
        return unknown;
    for (unsigned number = 0; number < MACHINE_COLUMN_COUNT; number++) {
        if (is_same(path->slots[number], address))
            return value_of(number);
    }
    address.is_loaded = true;
    return address.base == UNWIND_SP && address.offset < 0 ? unknown : address;
}

static bool is_worth_saving(unsigned number)
{
    return (MACHINE_PRESERVED_MASK | REGISTER_BIT(UNWIND_RETURN)) & REGISTER_BIT(number);
}

static void store(struct path *path, struct value address, struct value value)
{
    if (is_same(value, value_of(value.base)) &&
        (is_worth_saving(value.base) || path->tracks_scratch) && !path->slots[value.base].is_known)
        path->slots[value.base] = address;
}

static void apply(struct path *path, const struct machine_instruction *instruction)
{
    struct value address = unknown;
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        /* The second load of a pair has the base as it was before the first. */
        if (i > 0 && effect->kind == EFFECT_LOAD && effect[-1].kind == EFFECT_LOAD)
            address = plus(address, WORD_BYTES);
        else
            address = plus(path->values[effect->base], effect->offset);
        struct value *subject = &path->values[effect->subject];
        if (effect->kind == EFFECT_STORE)
            store(path, address, *subject);
        else if (effect->kind == EFFECT_LOAD)
            *subject = load(path, address);
        else
            *subject = effect->kind == EFFECT_SET ? address : unknown;
    }
}

static void note_call(struct path *path)
{
    for (unsigned number = 0; number < MACHINE_COLUMN_COUNT; number++) {
        if (number != UNWIND_SP && !(MACHINE_PRESERVED_MASK & REGISTER_BIT(number)))
            path->values[number] = unknown;
    }
    if (!path->sp_at_call.is_known || path->values[UNWIND_SP].offset > path->sp_at_call.offset) {
        path->sp_at_call = path->values[UNWIND_SP];
        path->may_have_overrun = false;
    }
    path->follows_call = true;
    path->has_epilogue = path->may_have_left = false;
}

static void start_path(struct path *path, uintptr_t pc, bool follows_call)
{
    *path = (struct path){ .pc = pc };
    for (unsigned number = 0; number < MACHINE_COLUMN_COUNT; number++)
        path->values[number] = value_of(number);
    if (follows_call)
        note_call(path);
}

static struct cursor code_at(struct scan *scan, uintptr_t pc)
{
    size_t offset = pc - scan->code_address;
    if (offset >= scan->code_size || scan->code_size - offset < MACHINE_LONGEST_INSTRUCTION) {
        size_t in_page = MACHINE_PAGE_BYTES - pc % MACHINE_PAGE_BYTES;
        offset = 0;
        scan->code_address = pc;
        if (window_read(scan->memory, pc, scan->code, CODE_BYTES))
            scan->code_size = CODE_BYTES;
        else if (in_page < CODE_BYTES && window_read(scan->memory, pc, scan->code, in_page))
            scan->code_size = in_page;
        else
            scan->code_size = 0;
    }
    return cursor_over(scan->code + offset,
                       LESSER(scan->code_size - offset, MACHINE_LONGEST_INSTRUCTION));
}

static bool take_turn(struct scan *scan, uintptr_t pc, bool leads_forward)
{
    /* No hash: neighbours must never share a turn, and the load address must not sway the path. */
    size_t turn = pc / MACHINE_SHORTEST_BRANCH % TURN_COUNT;
    scan->turns[turn / 8] ^= (uint8_t)(1U << turn % 8);
    bool is_first = scan->turns[turn / 8] >> turn % 8 & 1;
    return is_first == (scan->skips_ahead && leads_forward);
}

static bool is_epilogue(const struct machine_instruction *instruction)
{
    size_t count = instruction->effect_count;
    bool is_pop = count > 1 && instruction->effects[count - 1].subject == UNWIND_SP;
    for (size_t i = 0; i < count; i++) {
        const struct effect *effect = &instruction->effects[i];
        if (effect->kind == EFFECT_LOAD && is_worth_saving(effect->subject) &&
            (is_pop || effect->subject == UNWIND_RETURN ||
             (effect->subject == UNWIND_FP && effect->base == UNWIND_FP && effect->offset == 0)))
            return true;
    }
    return false;
}

static bool is_prologue(const struct machine_instruction *instruction)
{
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        if (effect->kind == EFFECT_SET && effect->subject == UNWIND_SP && effect->offset < 0)
            return effect->base == UNWIND_SP;
    }
    return false;
}

/* Follows one instruction, and returns its flow. */
static enum flow advance(struct scan *scan)
{
    struct path *path = &scan->path;
    struct machine_instruction instruction;
    machine_decode(code_at(scan, path->pc), &instruction);
    scan->instructions_left--;
    if (instruction.flow == FLOW_STOP)
        return FLOW_STOP;
    /* A function that was reached by a tail call would save the registers again, elsewhere. */
    if (path->may_have_left && is_prologue(&instruction))
        return FLOW_LEAVE;
    path->has_epilogue |= is_epilogue(&instruction);
    apply(path, &instruction);
    path->may_have_overrun |= (path->follows_call && instruction.flow == FLOW_PADDING) ||
                              path->values[UNWIND_SP].offset < path->sp_at_call.offset;
    path->follows_call = false;
    if (instruction.flow == FLOW_CALL)
        note_call(path);
    bool is_taken =
        instruction.flow == FLOW_JUMP ||
        (instruction.flow == FLOW_BRANCH && take_turn(scan, path->pc, instruction.target > 0));
    path->may_have_left |= is_taken && path->has_epilogue;
    path->pc += is_taken ? (uintptr_t)instruction.target : instruction.size;
    return instruction.flow;
}

static void place_column(struct cfi_row *row, unsigned column, struct value value)
{
    if (is_same(value, value_of(column))) {
        row->places[column] = CFI_UNCHANGED;
    } else if (value.is_known && value.is_loaded && value.base == row->cfa_register) {
        row->places[column] = CFI_AT_OFFSET;
        row->values[column] = value.offset - row->cfa_offset;
    } else {
        row->places[column] = CFI_UNDEFINED;
    }
}

/* The rule at the start of a path that has reached its function's end. */
__attribute__((noinline)) static unwind_rule rule_of_path(const struct path *path,
                                                          unwind_saves *saves)
{
    struct value sp = path->values[UNWIND_SP];
    /* After a call that never returns comes another function, which ends with sp as it found it. */
    if (!is_stack_address(sp) || (sp.base == UNWIND_SP && sp.offset < 0) ||
        (path->may_have_overrun && is_same(sp, path->sp_at_call)))
        return RULE_UNKNOWN;
    /* V8's handlers restore fp through itself and sp by adding. A rule has one base for both. */
    if (!MACHINE_HAS_LINK_REGISTER && sp.base == UNWIND_SP &&
        is_same(path->values[UNWIND_FP], load(path, value_of(UNWIND_FP))))
        sp = plus(value_of(UNWIND_FP), WORD_BYTES);
    struct cfi_row row = { .cfa_register = sp.base, .cfa_offset = sp.offset };
    row.cfa_offset += MACHINE_HAS_LINK_REGISTER ? 0 : WORD_BYTES;
    for (uint32_t left = MACHINE_PRESERVED_MASK; left; left &= left - 1)
        place_column(&row, (unsigned)__builtin_ctz(left), path->values[__builtin_ctz(left)]);
    place_column(&row, UNWIND_RETURN,
                 MACHINE_HAS_LINK_REGISTER ? path->values[UNWIND_RETURN] : load(path, sp));
    /* A stale fp does little harm, for whatever is found through it is checked. */
    if (row.places[UNWIND_FP] == CFI_UNDEFINED)
        row.places[UNWIND_FP] = CFI_UNCHANGED;
    unwind_rule rule = rule_from_row(&row, UNWIND_RETURN, saves);
    enum rule_kind kind = rule_kind_of(rule);
    return kind == RULE_PLAIN || kind == RULE_IN_LINK ? rule_as_scanned(rule) : RULE_UNKNOWN;
}

/* Each new path reads its code again, so it counts for more than its instructions. */
static bool can_go_on(struct scan *scan)
{
    enum { PATH_COST = 32 };
    scan->instructions_left -= LESSER(scan->instructions_left, PATH_COST);
    return scan->instructions_left > 0;
}

/* Follows a path to its end, over at most `guesses` computed jumps. One that comes after an
 * epilogue is taken for a tail call. Any other is taken for a switch, and one of its cases is
 * likely next. */
static enum flow follow_path(struct scan *scan, size_t guesses, bool *has_branched)
{
    struct path *path = &scan->path;
    int lowest_sp = 0;
    while (scan->instructions_left > 0) {
        enum flow flow = advance(scan);
        struct value sp = path->values[UNWIND_SP];
        *has_branched |= flow == FLOW_BRANCH;
        lowest_sp = LESSER(lowest_sp, sp.offset);
        if (flow == FLOW_STOP || flow == FLOW_LEAVE || (flow == FLOW_COMPUTED && guesses-- == 0))
            return flow;
        if (flow == FLOW_COMPUTED && (sp.base != UNWIND_SP || sp.offset > lowest_sp))
            return FLOW_LEAVE;
    }
    return FLOW_STOP;
}

static unwind_rule try_paths(struct scan *scan, uintptr_t pc, bool is_interrupted, size_t guesses,
                             unwind_saves *saves)
{
    bool has_branched;
    do {
        has_branched = false;
        start_path(&scan->path, pc, !is_interrupted);
        if (follow_path(scan, guesses, &has_branched) != FLOW_LEAVE)
            continue;
        unwind_rule rule = rule_of_path(&scan->path, saves);
        if (rule != RULE_UNKNOWN)
            return rule;
    } while (has_branched && can_go_on(scan));
    return RULE_UNKNOWN;
}

unwind_rule scan_for_rule(struct stack_window *memory, uintptr_t pc, bool is_interrupted,
                          bool is_generated, unwind_saves *saves)
{
    struct scan scan = { .memory = memory };
    scan.instructions_left = is_generated ? GENERATED_INSTRUCTIONS : MAX_INSTRUCTIONS;
    unwind_rule rule = try_paths(&scan, pc, is_interrupted, 0, saves);
    if (rule != RULE_UNKNOWN || is_generated)
        return rule;
    scan.instructions_left = MAX_INSTRUCTIONS;
    return try_paths(&scan, pc, is_interrupted, MAX_GUESSES, saves);
}

static bool fits_in(int64_t number, unsigned bits)
{
    return number >= -(INT64_C(1) << (bits - 1)) && number < INT64_C(1) << (bits - 1);
}

/* For a path from `start` that has just taken sp from a register or from memory. */
static unwind_rule rule_of_restore(const struct path *path, uintptr_t start)
{
    struct value sp = path->values[UNWIND_SP];
    intptr_t distance = (intptr_t)(path->pc - start);
    if (sp.offset % WORD_BYTES != 0 || !fits_in(sp.offset / WORD_BYTES, RESTORE_OFFSET_BITS) ||
        !fits_in(distance, RESTORE_DISTANCE_BITS))
        return RULE_UNKNOWN;
    union sp_restore restore = { .kind = RULE_UNKNOWN,
                                 .way = sp.is_loaded ? RESTORE_FROM_SLOT : RESTORE_FROM_REGISTER,
                                 .base = sp.base,
                                 .offset_words = sp.offset / WORD_BYTES,
                                 .distance = distance };
    for (uint32_t left = RESTORE_REGISTERS, bit = 1; left; left &= left - 1, bit <<= 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        restore.kept |= is_same(path->values[number], value_of(number)) ? bit : 0;
    }
    return restore.rule;
}

unwind_rule scan_far_for_rule(struct stack_window *memory, uintptr_t pc, bool is_interrupted,
                              unwind_saves *saves)
{
    struct scan scan = { .memory = memory,
                         .instructions_left = FAR_INSTRUCTIONS,
                         .skips_ahead = true };
    struct path *path = &scan.path;
    start_path(path, pc, !is_interrupted);
    path->tracks_scratch = true;
    while (scan.instructions_left > 0) {
        enum flow flow = advance(&scan);
        struct value sp = path->values[UNWIND_SP];
        if (flow > FLOW_LEAVE)
            break;
        if (sp.is_known && !is_stack_address(sp))
            return rule_of_restore(path, pc);
        if (flow == FLOW_LEAVE && sp.is_known)
            return rule_of_path(path, saves);
        if (flow == FLOW_LEAVE) {
            bool has_frame = !is_same(path->values[UNWIND_FP], value_of(UNWIND_FP));
            return (union sp_restore){ .kind = RULE_UNKNOWN,
                                       .way = has_frame ? RESTORE_LOST_WITH_FRAME : RESTORE_LOST }
                .rule;
        }
    }
    return RULE_UNKNOWN;
}

bool scan_has_prologue(struct stack_window *memory, uintptr_t start, uintptr_t end)
{
    enum { LONGEST_PROLOGUE = 16 };
    struct scan scan = { .memory = memory, .instructions_left = LONGEST_PROLOGUE };
    start_path(&scan.path, start, false);
    while (scan.instructions_left > 0 && scan.path.pc - start < end - start &&
           advance(&scan) < FLOW_JUMP) {
        if (!is_same(scan.path.values[UNWIND_SP], value_of(UNWIND_SP)))
            return true;
    }
    return false;
}

static bool find_distance(const struct path *path, intptr_t *distance)
{
    struct value sp = path->values[UNWIND_SP];
    struct value fp = path->values[UNWIND_FP];
    if (!is_stack_address(sp) || !is_stack_address(fp) || sp.base != fp.base)
        return false;
    *distance = fp.offset - sp.offset;
    return true;
}

bool scan_for_fp(struct stack_window *memory, uintptr_t start, uintptr_t pc, intptr_t *distance)
{
    struct scan scan = { .memory = memory, .instructions_left = MAX_INSTRUCTIONS };
    do {
        start_path(&scan.path, start, false);
        for (enum flow flow = FLOW_NEXT; flow < FLOW_LEAVE && scan.instructions_left > 0;) {
            if (scan.path.pc == pc)
                return find_distance(&scan.path, distance);
            flow = advance(&scan);
        }
    } while (can_go_on(&scan));
    return false;
}
