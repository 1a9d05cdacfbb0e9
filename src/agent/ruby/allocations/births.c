#include "agent/ruby/allocations/births.h"

#include "agent/runtime/memory.h"
#include "common/base/system_call.h"

enum {
    GRAIN_SHIFT = 5, /* no slot is this small */
    PLACE_BITS = 2,  /* of an entry: the word of the grain at which its object starts */
    LEAF_SHIFT = 22,
    BRANCH_SHIFT = 36,
    ADDRESS_BITS = 48,
    LEAF_ENTRIES = 1 << (LEAF_SHIFT - GRAIN_SHIFT),
    BRANCH_LEAVES = 1 << (BRANCH_SHIFT - LEAF_SHIFT),
    BRANCHES = 1 << (ADDRESS_BITS - BRANCH_SHIFT),
};

struct leaf {
    uint32_t entries[LEAF_ENTRIES];
    uintptr_t start;
    struct leaf *next;
};

struct branch {
    struct leaf *leaves[BRANCH_LEAVES];
};

static struct branch *branches[BRANCHES];
static struct leaf *first_leaf;

static inline struct branch **branch_of(uintptr_t address)
{
    return &branches[(address >> BRANCH_SHIFT) % BRANCHES];
}

static inline struct leaf **leaf_of(struct branch *branch, uintptr_t address)
{
    return &branch->leaves[(address >> LEAF_SHIFT) % BRANCH_LEAVES];
}

static inline uint32_t *find_entry(ruby_value object)
{
    struct branch *branch = *branch_of(object);
    struct leaf *leaf = branch ? *leaf_of(branch, object) : NULL;
    return leaf ? &leaf->entries[(object >> GRAIN_SHIFT) % LEAF_ENTRIES] : NULL;
}

static uint32_t *make_entry(ruby_value object)
{
    struct branch **branch = branch_of(object);
    if (!*branch)
        *branch = system_map_zeroes(sizeof **branch);
    struct leaf *leaf = *branch ? system_map_zeroes(sizeof *leaf) : NULL;
    if (!leaf)
        return NULL;
    leaf->start = align_down(object, 1 << LEAF_SHIFT);
    leaf->next = first_leaf;
    first_leaf = *leaf_of(*branch, object) = leaf;
    return find_entry(object);
}

bool births_add(ruby_value object, uint32_t number)
{
    uint32_t *entry = find_entry(object);
    if (UNLIKELY(!entry))
        entry = make_entry(object);
    if (UNLIKELY(!entry || number >= BIRTHS_NUMBER_LIMIT))
        return false;
    *entry = number << PLACE_BITS | object / sizeof object % (1 << PLACE_BITS);
    return true;
}

uint32_t births_find(ruby_value object)
{
    const uint32_t *entry = find_entry(object);
    return entry ? *entry >> PLACE_BITS : 0;
}

uint32_t births_take(ruby_value object)
{
    uint32_t *entry = find_entry(object);
    uint32_t number = entry ? *entry >> PLACE_BITS : 0;
    if (number)
        *entry = 0;
    return number;
}

void births_follow(ruby_value (*new_address)(ruby_value object))
{
    /* If Ruby has failed to report a death, the object's page may be gone. */
    struct probing_window probing;
    memory_open_window(&probing, 0, 0);
    for (struct leaf *leaf = first_leaf; leaf; leaf = leaf->next) {
        for (size_t i = 0; i < LEAF_ENTRIES; i++) {
            uint32_t entry = leaf->entries[i];
            ruby_value object =
                leaf->start + (i << GRAIN_SHIFT) + entry % (1 << PLACE_BITS) * sizeof object;
            uintptr_t flags;
            if (!entry || !window_read_word(&probing.window, object, &flags))
                continue;
            ruby_value moved = new_address(object);
            if (moved != object)
                births_add(moved, births_take(object));
        }
    }
}

void births_renumber(uint32_t (*renumber)(uint32_t number, void *context), void *context)
{
    for (struct leaf *leaf = first_leaf; leaf; leaf = leaf->next) {
        for (uint32_t *entry = leaf->entries; entry < leaf->entries + LEAF_ENTRIES; entry++) {
            if (*entry)
                *entry = renumber(*entry >> PLACE_BITS, context) << PLACE_BITS |
                         *entry % (1 << PLACE_BITS);
        }
    }
}

void births_clear(void)
{
    while (first_leaf) {
        struct leaf *leaf = first_leaf;
        first_leaf = leaf->next;
        *leaf_of(*branch_of(leaf->start), leaf->start) = NULL;
        system_unmap(leaf, sizeof *leaf);
    }
}
