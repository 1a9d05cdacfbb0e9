#include "tool/decode/jit/regions.h"

enum {
    PAGE_BYTES = 4096,
    /* Longer than any run of one byte inside instructions. */
    PADDING_BYTES = 12,
    MAX_REGION_BYTES = 128 * 1024,
    /* A jump that goes farther is taken for a tail call. */
    JUMP_REACH_BYTES = 1024,
    BRANCH_REACH_BYTES = 32 * 1024,
    LONGEST_INSTRUCTION = 15,
    /* Older regions of a block that keeps changing are worked out again if need be. */
    MAX_LINKS_TRIED = 256,
};

#define AARCH64_NOP UINT32_C(0xd503201f)

struct jit_region_link {
    struct jit_region *region;
    const struct jit_region_link *next;
};

struct sweep {
    struct jit_regions *regions;
    int64_t time_ns;
    uint64_t wanted;
    bool is_in_step; /* an instruction starts or ends at `wanted` */
    uint64_t window_address;
    size_t window_size;
    uint8_t window[2 * JIT_BLOCK_BYTES];
};

/* Of the regions of that time in a block, the last one that starts at or before `address`. */
static struct jit_region *known_before(const struct jit_regions *regions, uint64_t block,
                                       uint64_t address, int64_t time_ns)
{
    const uint64_t *first = word_map_find(&regions->links_by_block, block);
    const struct jit_region_link *link = first ? (const struct jit_region_link *)*first : NULL;
    struct jit_region *best = NULL;
    for (size_t tries = 0; link && tries < MAX_LINKS_TRIED; link = link->next, tries++) {
        struct jit_region *region = link->region;
        if (region->start > address || time_ns < region->span.from_ns ||
            time_ns >= region->span.until_ns)
            continue;
        if (address < region->end)
            return region;
        if (!best || region->end > best->end)
            best = region;
    }
    return best;
}

static struct jit_region *remember(const struct sweep *sweep, uint64_t start, uint64_t end)
{
    struct jit_regions *regions = sweep->regions;
    struct jit_region *region = arena_allocate(&regions->arena, sizeof *region);
    *region = (struct jit_region){ start, end, { INT64_MIN, INT64_MAX }, 0 };
    for (uint64_t block = align_down(start, JIT_BLOCK_BYTES); block < end;
         block += JIT_BLOCK_BYTES) {
        jit_history_block(regions->history, block, sweep->time_ns, &region->span);
        struct jit_region_link *link = arena_allocate(&regions->arena, sizeof *link);
        uint64_t *first = word_map_at(&regions->links_by_block, block);
        *link = (struct jit_region_link){ region, (const struct jit_region_link *)*first };
        *first = (uintptr_t)link;
    }
    return region;
}

static bool is_x86(const struct sweep *sweep)
{
    return sweep->regions->architecture == ARCHITECTURE_X86_64;
}

/* What comes before a page of code may be an allocator's header, which ends in a small number. */
static bool ends_in_zeroes(const struct jit_block *block)
{
    static const uint8_t zeroes[4];
    return (block->address + JIT_BLOCK_BYTES) % PAGE_BYTES == 0 &&
           memcmp(block->bytes + JIT_BLOCK_BYTES - sizeof zeroes, zeroes, sizeof zeroes) == 0;
}

/* Goes back to padding, to a known region, or to the end of what is known. */
static uint64_t find_first_instruction(const struct sweep *sweep)
{
    uint64_t address = sweep->wanted + 1;
    size_t run = 0;
    uint8_t last = 0;
    while (address > 0 && sweep->wanted + 1 - address < MAX_REGION_BYTES / 2) {
        const struct jit_block *block =
            jit_history_block(sweep->regions->history, address - 1, sweep->time_ns, NULL);
        if (!block || (address <= sweep->wanted && ends_in_zeroes(block)))
            break;
        const struct jit_region *known =
            known_before(sweep->regions, block->address, sweep->wanted, sweep->time_ns);
        uint64_t lowest = known ? GREATER(known->end, block->address) : block->address;
        for (; address > lowest; address--) {
            uint8_t byte = block->bytes[address - 1 - block->address];
            run = byte == last ? run + 1 : 1;
            last = byte;
            /* Nops also align the loops inside a function, and 0x66 prefixes them. */
            if (run == PADDING_BYTES && byte != 0x90 && byte != 0x66)
                return LESSER(address - 1 + run, sweep->wanted);
        }
        if (known)
            break;
    }
    return address;
}

static struct cursor code_at(struct sweep *sweep, uint64_t address)
{
    size_t offset = address - sweep->window_address;
    if (offset >= sweep->window_size || sweep->window_size - offset < LONGEST_INSTRUCTION) {
        offset = 0;
        sweep->window_address = address;
        sweep->window_size =
            jit_history_read(sweep->regions->history, address, sizeof sweep->window, sweep->time_ns,
                             sweep->window, NULL);
    }
    return cursor_over(sweep->window + offset, sweep->window_size - offset);
}

static bool is_nop(const struct sweep *sweep, struct cursor code)
{
    if (!is_x86(sweep))
        return cursor_u32(&code) == AARCH64_NOP;
    uint8_t byte = cursor_u8(&code);
    while (byte == 0x66 || byte == 0x2e)
        byte = cursor_u8(&code);
    return byte == 0x90 || (byte == 0x0f && cursor_u8(&code) == 0x1f);
}

/* How many bytes of unused memory `code` starts with, or 0. */
static size_t blank_bytes(const struct sweep *sweep, struct cursor code, bool is_first)
{
    size_t size = is_x86(sweep) ? 2 - is_first : 4;
    return cursor_unsigned(&code, size) == 0 ? size : 0;
}

static uint64_t reach_of(const struct sweep *sweep, const struct instruction *instruction)
{
    uint64_t limit = instruction->flow == FLOW_JUMP     ? JUMP_REACH_BYTES
                     : instruction->flow == FLOW_BRANCH ? BRANCH_REACH_BYTES
                                                        : 0;
    bool is_near = instruction->target - instruction->address < limit;
    return is_near && !sweep->regions->ignores_branches ? instruction->target : 0;
}

/* Returns the end of the region at `start`, which lies past it. A blank is a region of its own. */
static uint64_t find_end(struct sweep *sweep, uint64_t start)
{
    uint64_t reach = 0;
    uint64_t address = start;
    for (bool is_over = false; !is_over && address - start < MAX_REGION_BYTES;) {
        struct cursor code = code_at(sweep, address);
        size_t blank = blank_bytes(sweep, code, address == start);
        bool is_padding = address == start && is_nop(sweep, code);
        struct instruction next;
        if (blank || !disassembler_next(sweep->regions->disassembler, &code, address, &next))
            return address == start ? start + GREATER(blank, 1) : address;
        sweep->is_in_step |= address == sweep->wanted || address + next.size - 1 == sweep->wanted;
        reach = GREATER(reach, reach_of(sweep, &next));
        address += next.size;
        is_over = (is_padding && address <= sweep->wanted) ||
                  ((next.flow == FLOW_STOP || next.flow == FLOW_JUMP) && reach < address);
    }
    return address;
}

/* Data among the code can throw a decoder out of step, which the wanted address shows. */
static struct jit_region *sweep_from(struct sweep *sweep, uint64_t start, bool is_last_resort)
{
    for (uint64_t end;; start = end) {
        sweep->is_in_step = false;
        end = find_end(sweep, start);
        if (end > sweep->wanted)
            return sweep->is_in_step || is_last_resort ? remember(sweep, start, end) : NULL;
        if (end - start > LONGEST_INSTRUCTION)
            remember(sweep, start, end);
    }
}

struct jit_region *jit_regions_find(struct jit_regions *regions, uint64_t address, int64_t time_ns)
{
    struct jit_region *region =
        known_before(regions, align_down(address, JIT_BLOCK_BYTES), address, time_ns);
    if (region && address < region->end)
        return region;
    if (!jit_history_block(regions->history, address, time_ns, NULL))
        return NULL;
    if (!regions->disassembler)
        regions->disassembler = disassembler_create(regions->architecture, false);
    if (!regions->disassembler)
        return NULL;

    struct sweep sweep = { .regions = regions, .time_ns = time_ns, .wanted = address };
    uint64_t first = find_first_instruction(&sweep);
    if (!is_x86(&sweep))
        return sweep_from(&sweep, align_down(first, sizeof(uint32_t)), true);
    region = sweep_from(&sweep, first, false);
    for (uint64_t start = address - LESSER(address - first, LONGEST_INSTRUCTION); !region; start++)
        region = sweep_from(&sweep, start, start == address);
    return region;
}

void jit_regions_free(struct jit_regions *regions)
{
    disassembler_free(regions->disassembler);
    word_map_free(&regions->links_by_block);
    arena_free(&regions->arena);
}
