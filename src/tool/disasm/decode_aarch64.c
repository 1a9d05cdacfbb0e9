/* AArch64. Capstone gives the text. Flow and targets come from the bits, which are simple, and the
 * same whichever version of Capstone is installed. */
#include <stdio.h>

#include "tool/disasm/decoders.h"
#include "tool/disasm/text_aarch64.h"
#include "tool/util/memory.h"

enum { REGISTER_COUNT = 32 };

struct state {
    struct aarch64_text *text; /* NULL when none is wanted */
    /* An address takes two instructions: adrp puts its page in a register, and a later one adds. */
    uint64_t pages[REGISTER_COUNT];
};

static void *create(bool wants_text)
{
    struct aarch64_text *text = wants_text ? aarch64_text_create() : NULL;
    if (wants_text && !text)
        return NULL;
    struct state *state = memory_allocate(1, sizeof *state);
    state->text = text;
    return state;
}

static void destroy(void *context)
{
    struct state *state = context;
    aarch64_text_free(state->text);
    free(state);
}

static int64_t signed_field(uint32_t word, int lowest_bit, int width)
{
    return (int32_t)(word << (32 - lowest_bit - width)) >> (32 - width);
}

static void find_flow(uint32_t word, struct instruction *instruction)
{
    static const struct {
        uint32_t mask, bits;
        enum instruction_flow flow;
        int lowest_bit, width; /* of the distance, in instructions */
    } forms[] = {
        { 0xfc000000, 0x14000000, FLOW_JUMP, 0, 26 },   /* b */
        { 0xfc000000, 0x94000000, FLOW_CALL, 0, 26 },   /* bl */
        { 0xff000000, 0x54000000, FLOW_BRANCH, 5, 19 }, /* b.cond */
        { 0x7e000000, 0x34000000, FLOW_BRANCH, 5, 19 }, /* cbz, cbnz */
        { 0x7e000000, 0x36000000, FLOW_BRANCH, 5, 14 }, /* tbz, tbnz */
        { 0x3b000000, 0x18000000, FLOW_ONWARD, 5, 19 }, /* ldr of a literal */
        { 0xfeff0000, 0xd61f0000, FLOW_JUMP },          /* br */
        { 0xfeff0000, 0xd63f0000, FLOW_CALL },          /* blr */
        { 0xffff0000, 0xd65f0000, FLOW_STOP },          /* ret */
        { 0xffe0001f, 0xd4200000, FLOW_STOP },          /* brk */
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if ((word & forms[i].mask) != forms[i].bits)
            continue;
        instruction->flow = forms[i].flow;
        if (forms[i].width)
            instruction->target =
                instruction->address + 4 * signed_field(word, forms[i].lowest_bit, forms[i].width);
    }
}

static void follow_pages(struct state *state, uint32_t word, struct instruction *instruction)
{
    uint64_t page = state->pages[word >> 5 & 31];
    uint64_t offset = word >> 10 & 0xfff;
    int64_t distance = signed_field(word, 5, 19) * 4 + (word >> 29 & 3);
    if (page && (word & 0xffc00000) == 0x91000000) /* add */
        instruction->target = page + offset;
    else if (page && (word & 0x3f000000) == 0x39000000) /* ldr, str */
        instruction->target = page + (offset << (word >> 30));
    else if ((word & 0x9f000000) == 0x10000000) /* adr */
        instruction->target = instruction->address + distance;

    /* The low bits name the register that is written, if any is: forgetting too much is safe. */
    bool is_adrp = (word & 0x9f000000) == 0x90000000;
    state->pages[word & 31] =
        is_adrp ? align_down(instruction->address, 4096) + distance * 4096 : 0;
    if ((word & 0x3a400000) == 0x28400000) /* ldp */
        state->pages[word >> 10 & 31] = 0;
    if (instruction->flow != FLOW_ONWARD && instruction->flow != FLOW_BRANCH)
        memset(state->pages, 0, sizeof state->pages);
}

static bool decode(void *context, const uint8_t *bytes, size_t size,
                   struct instruction *instruction)
{
    struct state *state = context;
    uint32_t word;
    if (size < sizeof word)
        return false;
    memcpy(&word, bytes, sizeof word);
    instruction->size = sizeof word;
    find_flow(word, instruction);
    follow_pages(state, word, instruction);

    /* It may be newer than Capstone, so the flow goes on. */
    if (!state->text || !aarch64_text_describe(state->text, word, instruction))
        snprintf(instruction->text, sizeof instruction->text, ".inst 0x%08x", word);
    return true;
}

const struct decoder aarch64_decoder = {
    .alignment = 4,
    .lack = "this chiri was built without Capstone 4 or newer, so it cannot show AArch64 "
            "instructions; install libcapstone-dev and build it again, or use a precompiled chiri",
    .create = create,
    .destroy = destroy,
    .decode = decode,
};
