#include "common/unwind/rule.h"

_Static_assert(sizeof(struct unwind_cache) == UNWIND_CACHE_BYTES, "the cache fills its memory");

void cache_put(struct unwind_cache *cache, uintptr_t pc, uint64_t key, uint64_t value)
{
    struct cache_slot *set = cache_set(cache, pc);
    /* The victim depends on what the set holds, so that two keys cannot evict each other for ever.
     */
    uint64_t mixture = key;
    size_t way = 0;
    for (; way < CACHE_WAYS; way++) {
        uint64_t check = atomic_load_explicit(&set[way].check, memory_order_relaxed);
        if (check == 0)
            break;
        mixture += check;
    }
    if (way == CACHE_WAYS)
        way = hash_word(mixture) % CACHE_WAYS;
    atomic_store_explicit(&set[way].value, value, memory_order_relaxed);
    atomic_store_explicit(&set[way].check, key ^ value * HASH_GOLDEN_RATIO, memory_order_relaxed);
}

/* A register's distance in words from `origin`, an offset from the CFA, if it is below `limit`. */
static bool distance_of(const struct cfi_row *row, unsigned column, int64_t origin, int64_t limit,
                        int64_t *words)
{
    *words = 0;
    if (row->places[column] != CFI_AT_OFFSET)
        return row->places[column] == CFI_UNCHANGED;
    int64_t bytes = row->values[column] - origin;
    *words = bytes / WORD_BYTES;
    return bytes != 0 && bytes % WORD_BYTES == 0 && *words > -limit && *words < limit;
}

static bool pack_saves(const struct cfi_row *row, int64_t origin, unwind_saves *saves)
{
    *saves = 0;
    unsigned shift = 0;
    for (uint32_t left = MACHINE_SAVED_MASK; left; left &= left - 1, shift += SAVE_BITS) {
        unsigned column = (unsigned)__builtin_ctz(left);
        int64_t words = SAVE_LOST;
        if (row->places[column] != CFI_UNDEFINED &&
            !distance_of(row, column, origin, -SAVE_LOST, &words))
            return false;
        *saves |= ((uint64_t)words & ((1 << SAVE_BITS) - 1)) << shift;
    }
    return true;
}

static bool fits(int64_t offset)
{
    return offset >= -RULE_OFFSET_LIMIT && offset < RULE_OFFSET_LIMIT;
}

unwind_rule rule_from_row(const struct cfi_row *row, unsigned return_column, unwind_saves *saves)
{
    enum cfi_place place = row->places[return_column];
    if (place == CFI_UNDEFINED)
        return RULE_ROOT;
    bool is_in_link =
        MACHINE_HAS_LINK_REGISTER && place == CFI_UNCHANGED && return_column == UNWIND_RETURN;
    int64_t origin = is_in_link ? 0 : row->values[return_column];
    int64_t return_offset = row->cfa_offset + origin;
    int64_t fp_words;
    if ((place != CFI_AT_OFFSET && !is_in_link) || row->cfa_is_expression ||
        (row->cfa_register != UNWIND_SP && row->cfa_register != UNWIND_FP) ||
        row->places[UNWIND_SP] != CFI_UNCHANGED || !fits(row->cfa_offset) || !fits(return_offset) ||
        !distance_of(row, UNWIND_FP, origin, INT8_MAX, &fp_words) ||
        !pack_saves(row, origin, saves))
        return RULE_COMPLEX;
    return (uint64_t)return_offset << 40 | (uint64_t)row->cfa_offset << 40 >> 24 |
           (uint64_t)(uint8_t)fp_words << 8 | (*saves ? RULE_HAS_SAVES : 0) |
           (row->cfa_register == UNWIND_FP ? RULE_FROM_FP : 0) |
           (is_in_link ? RULE_IN_LINK : RULE_PLAIN);
}
