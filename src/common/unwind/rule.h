/* How to leave the frame at one address, in one word, and the cache that keeps such words. */
#ifndef COMMON_UNWIND_RULE_H
#define COMMON_UNWIND_RULE_H

#include <stdatomic.h>

#include "common/base/hash.h"
#include "common/unwind/cfi.h"

/* From the low end: the kind and flags (8 bits); the saved fp's distance from the saved return
 * address, in words, or 0 (8); then the offsets from sp or fp of the CFA (24) and of the saved
 * return address (24). */
typedef uint64_t unwind_rule;

enum rule_kind {
    RULE_PLAIN,   /* the offsets say it all */
    RULE_IN_LINK, /* the same, but the return address is still in its register */
    RULE_SCANNED, /* worked out from the code, so what it finds has to be checked */
    RULE_SCANNED_IN_LINK,
    RULE_ROOT,
    RULE_SIGNAL,  /* the kernel saved the caller's registers */
    RULE_COMPLEX, /* the row does not fit in a word */
    RULE_UNKNOWN,
};

enum {
    RULE_KIND_MASK = 0x07,
    RULE_FROM_FP = 0x08,
    RULE_HAS_SAVES = 0x10,  /* other registers are saved: see unwind_saves */
    RULE_NOT_CALLED = 0x20, /* the return address was planted, so the byte before it is not ours */
    RULE_OFFSET_LIMIT = 1 << 23,
};

/* For each register of MACHINE_SAVED_MASK in turn, a signed distance in words from the saved return
 * address: 0 when the register is unchanged, and SAVE_LOST when it cannot be recovered. */
typedef uint64_t unwind_saves;
enum { SAVE_BITS = 6, SAVE_LOST = -(1 << (SAVE_BITS - 1)) };

static inline enum rule_kind rule_kind_of(unwind_rule rule)
{
    return (enum rule_kind)(rule & RULE_KIND_MASK);
}

static inline intptr_t rule_fp_distance(unwind_rule rule)
{
    return (int8_t)(rule >> 8) * WORD_BYTES;
}

static inline intptr_t rule_cfa_offset(unwind_rule rule)
{
    return (int64_t)(rule << 24) >> 40;
}

static inline intptr_t rule_return_offset(unwind_rule rule)
{
    return (int64_t)rule >> 40;
}

/* The same RULE_PLAIN or RULE_IN_LINK, with its result to be checked. */
static inline unwind_rule rule_as_scanned(unwind_rule rule)
{
    return rule + (RULE_SCANNED - RULE_PLAIN);
}

/* Packs a row: RULE_PLAIN, RULE_IN_LINK, RULE_ROOT, or else RULE_COMPLEX. */
unwind_rule rule_from_row(const struct cfi_row *row, unsigned return_column, unwind_saves *saves);

/* A slot's two words are written without a lock, so a reader may find halves of different writes.
 * `check` mixes the key with the value, which makes such a pair match no key. */
struct cache_slot {
    _Atomic uint64_t check;
    _Atomic uint64_t value;
};

enum { CACHE_WAYS = 4, CACHE_SETS = UNWIND_CACHE_BYTES / (CACHE_WAYS * sizeof(struct cache_slot)) };

struct unwind_cache {
    struct cache_slot sets[CACHE_SETS][CACHE_WAYS];
};

/* A key is a native or generated frame_word, with these in the bits that its kind leaves free. */
#define KEY_INTERRUPTED (UINT64_C(1) << 63)
#define KEY_SAVES (UINT64_C(1) << 62)
#define KEY_KEPT_RULE KEY_SAVES /* of generated code, whose saves are never kept */
/* The address is known to follow a call. No frame has this kind, so it is no other key. */
#define KEY_CALL_SITE (KEY_INTERRUPTED | KEY_SAVES | frame_make(FRAME_NATIVE | FRAME_GENERATED, 0))

/* A set is one cache line. It is picked by the pc's own bits, because a walk waits for this
 * address at every frame, and so that neighbouring code shares pages of the cache. */
static inline struct cache_slot *cache_set(struct unwind_cache *cache, uintptr_t pc)
{
    return cache->sets[pc / 4 % CACHE_SETS];
}

static inline bool cache_get(struct unwind_cache *cache, uintptr_t pc, uint64_t key,
                             uint64_t *value)
{
    struct cache_slot *set = cache_set(cache, pc);
#pragma GCC unroll 4
    for (size_t way = 0; way < CACHE_WAYS; way++) {
        *value = atomic_load_explicit(&set[way].value, memory_order_relaxed);
        uint64_t check = atomic_load_explicit(&set[way].check, memory_order_relaxed);
        if (LIKELY(check == (key ^ *value * HASH_GOLDEN_RATIO)))
            return true;
    }
    return false;
}

void cache_put(struct unwind_cache *cache, uintptr_t pc, uint64_t key, uint64_t value);

/* The frame as a stack records it. `module` may be NULL. */
static inline frame_word word_of_frame(const struct unwind_module *module, uintptr_t pc,
                                       bool is_interrupted)
{
    /* A return address may be the first byte of the next function, so name the call before it. */
    uintptr_t address = pc - !is_interrupted;
    return module ? frame_native(module->number, address - module->bias)
                  : frame_make(FRAME_GENERATED, address);
}

static inline uint64_t key_of_frame(const struct unwind_module *module, uintptr_t pc,
                                    bool is_interrupted)
{
    return word_of_frame(module, pc, is_interrupted) | (is_interrupted ? KEY_INTERRUPTED : 0);
}

#endif
