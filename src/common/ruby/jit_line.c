#include "common/ruby/jit_line.h"

#include "common/base/architecture.h"
#include "common/ruby/instruction.h"
#include "common/ruby/jit_stub.h"

enum {
    CHUNK_BYTES = 256,
    PAGE_BYTES = 4096,
    LOOK_BACK_BYTES = 192,
    MAX_STEPS = 96,
    /* A guard this few instructions back belongs to the condition that a branch tests. */
    CONDITION_STEPS = 12,
};

/* Steps through machine code. */
struct scanner {
    const struct ruby_target *target;
    struct stack_window *memory;
    const struct ruby_bytecode *bytecode;
    uintptr_t next;
    uint64_t constant;
    struct instruction instruction;
    uintptr_t chunk_start;
    size_t chunk_size;
    uint8_t chunk[CHUNK_BYTES + INSTRUCTION_MAX_BYTES];
};

static bool fill_chunk(struct scanner *scanner)
{
    memset(scanner->chunk, 0, sizeof scanner->chunk);
    scanner->chunk_start = scanner->next;
    scanner->chunk_size = CHUNK_BYTES;
    if (window_read(scanner->memory, scanner->next, scanner->chunk, sizeof scanner->chunk))
        return true;
    /* The page after the code is protected. */
    scanner->chunk_size = LESSER(CHUNK_BYTES, PAGE_BYTES - scanner->next % PAGE_BYTES);
    return window_read(scanner->memory, scanner->next, scanner->chunk, scanner->chunk_size);
}

static bool scan(struct scanner *scanner)
{
    if (scanner->next - scanner->chunk_start >= scanner->chunk_size && !fill_chunk(scanner))
        return false;
    const uint8_t *bytes = scanner->chunk + (scanner->next - scanner->chunk_start);
    struct instruction *instruction = &scanner->instruction;
    if (!(RUNS_ON_X86_64 ? instruction_decode_x86_64(bytes, scanner->next, instruction)
                         : instruction_decode_aarch64(bytes, scanner->next, instruction)))
        return false;
    scanner->next += instruction->size;
    scanner->constant = (scanner->constant & ~instruction->mask) | instruction->constant;
    return true;
}

/* The pc that the scanned instruction saves, if it is one of this method's. */
static uintptr_t saved_pc(const struct scanner *scanner)
{
    bool is_saved = scanner->instruction.kind == INSTRUCTION_SAVE_PC &&
                    ruby_bytecode_holds(scanner->bytecode, scanner->constant);
    return is_saved ? scanner->constant : 0;
}

/* A side exit is straight code that saves a pc and returns. A stub loads its branch and the number
 * of its target, and jumps. */
static uintptr_t pc_of_exit(const struct scanner *origin, uintptr_t address)
{
    struct scanner scanner = { origin->target, origin->memory, origin->bytecode, .next = address };
    uintptr_t pc = 0;
    uintptr_t branch = 0;
    for (size_t steps = 0; steps < MAX_STEPS && scan(&scanner); steps++) {
        switch (scanner.instruction.kind) {
        case INSTRUCTION_CONSTANT:
            branch = scanner.constant ? scanner.constant : branch;
            break;
        case INSTRUCTION_SAVE_PC:
            pc = saved_pc(&scanner);
            break;
        case INSTRUCTION_JUMP:
            if (!pc && !scanner.constant && ruby_is_pointer(branch))
                return ruby_jit_stub_pc(scanner.target, scanner.memory, scanner.bytecode, branch);
            scanner.next = scanner.instruction.target;
            break;
        case INSTRUCTION_RETURN:
            return pc;
        case INSTRUCTION_BRANCH:
        case INSTRUCTION_JUMP_UNKNOWN:
            return 0;
        default:
            break;
        }
    }
    return 0;
}

/* The last clue in the straight code before an address. */
struct look_back {
    uintptr_t bytecode; /* 0: there is none */
    size_t steps;
    bool is_in_progress; /* its pc was saved for a call that has not returned yet */
};

/* The clues in straight code. Only the last that holds counts, and to follow a branch to its exit
 * is costly, so branches are kept for later. */
struct clues {
    struct look_back saved_pc;
    size_t steps;
    size_t branch_count; /* since that pc */
    struct {
        uintptr_t target;
        size_t step;
    } branches[LOOK_BACK_BYTES / 2];
};

static void gather_clues(struct scanner *scanner, uintptr_t address, bool is_return,
                         struct clues *clues)
{
    clues->saved_pc = (struct look_back){ 0 };
    clues->steps = clues->branch_count = 0;
    while (scanner->next < address && scan(scanner)) {
        enum instruction_kind kind = scanner->instruction.kind;
        uintptr_t pc = saved_pc(scanner);
        clues->steps++;
        if (pc || kind >= INSTRUCTION_JUMP) {
            clues->saved_pc =
                (struct look_back){ pc ? ruby_bytecode_running(scanner->bytecode, pc) : 0, 0,
                                    pc != 0 };
            clues->steps = clues->branch_count = 0;
        } else if (kind == INSTRUCTION_BRANCH && clues->branch_count < COUNT_OF(clues->branches)) {
            clues->branches[clues->branch_count].target = scanner->instruction.target;
            clues->branches[clues->branch_count++].step = clues->steps;
        } else if (kind == INSTRUCTION_CALL && !(is_return && scanner->next == address)) {
            clues->saved_pc.is_in_progress = false;
        }
    }
}

static struct look_back look_back(struct scanner *scanner, uintptr_t address, bool is_return)
{
    /* Code cannot be decoded backwards, but decoding falls into step soon after a wrong start. */
    struct clues clues;
    for (uintptr_t start = address - LOOK_BACK_BYTES;; start++) {
        if (start >= address)
            return (struct look_back){ 0 };
        scanner->next = start;
        gather_clues(scanner, address, is_return, &clues);
        if (scanner->next == address)
            break;
        if (scanner->next < address)
            start = scanner->next;
    }
    for (size_t i = clues.branch_count; i-- > 0;) {
        uintptr_t pc = pc_of_exit(scanner, clues.branches[i].target);
        if (pc)
            return (struct look_back){ pc, clues.steps - clues.branches[i].step, false };
    }
    clues.saved_pc.steps = clues.steps;
    return clues.saved_pc;
}

static uintptr_t look_ahead(struct scanner *scanner, uintptr_t address, struct look_back before)
{
    scanner->next = address;
    for (size_t steps = 0; steps < MAX_STEPS && scan(scanner); steps++) {
        uintptr_t pc = 0;
        switch (scanner->instruction.kind) {
        case INSTRUCTION_SAVE_PC:
            pc = saved_pc(scanner);
            return pc ? ruby_bytecode_running(scanner->bytecode, pc) : before.bytecode;
        case INSTRUCTION_BRANCH:
            pc = pc_of_exit(scanner, scanner->instruction.target);
            if (pc)
                return pc;
            break;
        case INSTRUCTION_CALL: /* of a helper, whose arguments these are */
            if (before.bytecode)
                return before.bytecode;
            break;
        case INSTRUCTION_TEST_TRUTH:
            if (before.bytecode && before.steps + steps <= CONDITION_STEPS)
                return before.bytecode;
            break;
        case INSTRUCTION_JUMP:
            scanner->next = scanner->instruction.target;
            break;
        case INSTRUCTION_JUMP_UNKNOWN:
        case INSTRUCTION_RETURN:
            return before.bytecode;
        default:
            break;
        }
    }
    return before.bytecode;
}

uintptr_t ruby_jit_find_bytecode(const struct ruby_target *target, struct stack_window *memory,
                                 const struct ruby_bytecode *bytecode, uintptr_t address,
                                 bool is_return)
{
    struct scanner scanner = { target, memory, bytecode };
    struct look_back before = look_back(&scanner, address, is_return);
    /* An instruction's guards come before its work. So a call belongs to the clue before it, and
     * the loads that lead up to a guard belong to that guard. */
    if (before.bytecode && (is_return || before.is_in_progress))
        return before.bytecode;
    return look_ahead(&scanner, address, before);
}
