#include "tool/disasm/delays.h"

/* Less of the function's cost is not worth a remark on where that belongs. */
#define NOTABLE_SHARE 0.03

/* A few instructions wait for a division's result, and a processor finishes up to eight more in
 * the cycle in which it is interrupted. */
enum { SHADOW_INSTRUCTIONS = 12 };

#define NOWHERE SIZE_MAX

static bool casts_shadow(const struct listing_instruction *instruction)
{
    return instruction->delay == DELAY_DIVISION || instruction->delay == DELAY_ROOT;
}

static size_t adjacent(const struct listing *listing, size_t index)
{
    const struct listing_instruction *instruction = &listing->instructions.items[index];
    bool is_there = index + 1 < listing->instructions.count &&
                    instruction->address + instruction->size == instruction[1].address;
    return is_there ? index + 1 : NOWHERE;
}

/* Loops are taken to go round, and other branches not to be taken. */
static size_t likely_next(const struct listing *listing, size_t index)
{
    const struct listing_instruction *instruction = &listing->instructions.items[index];
    if (instruction->jump != LISTING_NO_JUMP && (size_t)instruction->jump <= index)
        return (size_t)instruction->jump;
    bool goes_on = instruction->flow == FLOW_ONWARD || instruction->flow == FLOW_BRANCH;
    return goes_on ? adjacent(listing, index) : NOWHERE;
}

/* A shadow ends where a path that skips its division joins, for that may be the busy one. */
static void cast_shadows(const struct listing *listing, size_t *culprits)
{
    const struct listing_instruction *instructions = listing->instructions.items;
    size_t count = listing->instructions.count;
    bool *is_join = memory_allocate(count, sizeof *is_join);
    for (size_t i = 0; i < count; i++) {
        if (instructions[i].jump != LISTING_NO_JUMP && (size_t)instructions[i].jump > i)
            is_join[instructions[i].jump] = true;
    }
    for (size_t slow = 0; slow < count; slow++) {
        size_t next = slow;
        for (size_t step = 0; casts_shadow(&instructions[slow]) && step < SHADOW_INSTRUCTIONS;
             step++) {
            next = likely_next(listing, next);
            if (next == NOWHERE || is_join[next])
                break;
            culprits[next] = slow;
            if (casts_shadow(&instructions[next]))
                break;
        }
    }
    free(is_join);
}

static size_t *find_culprits(const struct listing *listing)
{
    size_t count = listing->instructions.count;
    size_t *culprits = memory_allocate(count, sizeof *culprits);
    for (size_t i = 0; i < count; i++)
        culprits[i] = NOWHERE;
    cast_shadows(listing, culprits);
    for (size_t i = 0; i < count; i++) {
        const struct listing_instruction *instruction = &listing->instructions.items[i];
        size_t next = instruction->flow == FLOW_ONWARD ? adjacent(listing, i) : NOWHERE;
        if (instruction->delay && next != NOWHERE &&
            (instruction->delay != DELAY_MULTIPLICATION || culprits[next] == NOWHERE))
            culprits[next] = i;
    }
    return culprits;
}

static bool is_notable(const struct listing *listing, int64_t cost)
{
    return cost > 0 && (double)cost >= NOTABLE_SHARE * (double)listing->cost.total;
}

void delays_blame(struct listing *listing, const int64_t *interrupted)
{
    struct listing_instruction *instructions = listing->instructions.items;
    size_t *culprits = find_culprits(listing);
    for (size_t i = 0; interrupted && i < listing->instructions.count; i++) {
        if (culprits[i] == NOWHERE || interrupted[i] <= 0)
            continue;
        instructions[culprits[i]].blamed += interrupted[i];
        if (is_notable(listing, interrupted[i]))
            instructions[i].waits_for = &instructions[culprits[i]];
    }
    VECTOR_EACH(&listing->instructions, instruction) {
        if (!is_notable(listing, instruction->blamed)) {
            instruction->delay = DELAY_NONE;
            instruction->blamed = 0;
        }
    }
    free(culprits);
}
