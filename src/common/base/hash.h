/* Hashes for tables. Async-signal-safe. Profiles store hash_bytes() of source files, so its
 * results must never change. */
#ifndef COMMON_BASE_HASH_H
#define COMMON_BASE_HASH_H

#include <string.h>

#include "common/base/compiler.h"

#define HASH_GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* A bijection in which every bit of the result depends on every bit of `word`. */
static inline uint64_t hash_word(uint64_t word)
{
    word = (word ^ word >> 32) * HASH_GOLDEN_RATIO;
    word = (word ^ word >> 29) * HASH_GOLDEN_RATIO;
    return word ^ word >> 32;
}

static inline uint64_t hash_combine(uint64_t hash, uint64_t word)
{
    return hash_word(hash * HASH_GOLDEN_RATIO + word);
}

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
    const unsigned char *next = bytes;
    uint64_t hash = size;
    uint64_t word;
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = hash_combine(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | next[size - 1];
    return hash_combine(hash, word);
}

/* These two are for hot paths: far cheaper, but with weak low bits. End with hash_combine(). */

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    return (hash ^ hash >> 32 ^ word) * HASH_GOLDEN_RATIO;
}

static inline uint64_t hash_mix_bytes(uint64_t hash, const char *bytes, size_t size)
{
    uint64_t word;
    if (size < sizeof word)
        return hash_mix(hash, hash_bytes(bytes, size));
    for (size_t i = 0; i + sizeof word < size; i += sizeof word) {
        memcpy(&word, bytes + i, sizeof word);
        hash = hash_mix(hash, word);
    }
    memcpy(&word, bytes + size - sizeof word, sizeof word);
    return hash_mix(hash + size, word);
}

#endif
