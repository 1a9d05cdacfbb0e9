/* Builds a sample's record, in memory that belongs to one processor.
 *
 * What changes from one turn of a loop to the next is kept in that memory too. The verifier does
 * not follow values there, so it checks each loop once and not for every turn. */
#ifndef BPF_RECORD_H
#define BPF_RECORD_H

#include "bpf/task.h"

enum {
    RECORD_ROOM_BYTES = 384 * 1024,
    /* The verifier cannot add two bounds, so this much lies spare after the room. */
    RECORD_STEP_BYTES = 64 * 1024,
    RECORD_WORK_WORDS = 8192,
    RECORD_SEEN_WORDS = 4096,
};

struct address_range {
    uint64_t start;
    uint64_t end;
};

struct record {
    uint64_t size;      /* of `parts` */
    uint64_t last_part; /* its offset there */
    /* An interpreter's copier may name memory that is no native stack, though one may end at it or
     * lie on both sides of it. */
    struct address_range not_stack;
    /* Only while `seeks_new_code`: whether an interpreter's frame had a hash that none had before.
     */
    bool seeks_new_code;
    bool has_new_code;
    uint64_t seen[RECORD_SEEN_WORDS]; /* a bit for each hash */
    uint64_t work[RECORD_WORK_WORDS]; /* for whichever copier is running */
    struct copy_header header;
    uint8_t parts[RECORD_ROOM_BYTES + RECORD_STEP_BYTES];
};

/* False, with `into` zeroed, unless all of it is in memory now. */
static __always_inline bool read_user(void *into, uint32_t size, uint64_t address)
{
    return bpf_probe_read_user(into, size, (const void *)address) == 0;
}

/* 0 when it cannot be read. */
static __always_inline uint64_t read_user_word(uint64_t address)
{
    uint64_t word;
    read_user(&word, sizeof word, address);
    return word;
}

/* The lesser of the two, in a way that the compiler cannot hide from the verifier. That follows
 * the wider case first, and so need not follow the other. */
static __always_inline uint64_t at_most(uint64_t value, uint64_t limit)
{
    __asm__("if %0 > %1 goto +1; goto +1; %0 = %1" : "+r"(value) : "i"(limit));
    return value;
}

/* What a function that bpf_loop() calls must return. */
static __always_inline long stop_if(bool is_done)
{
    long result = is_done;
    barrier_var(result);
    return result & 1;
}

/* `code` stands for what the tool must read from the live process in order to name a frame. */
static __always_inline void record_note_code(struct record *record, uint64_t code)
{
    if (!record->seeks_new_code)
        return;
    uint64_t hash =
        (code ^ (uint64_t)record->header.pid << 40) * UINT64_C(0x9e3779b97f4a7c15) >> 46;
    uint64_t *word = &record->seen[hash / 64 % RECORD_SEEN_WORDS];
    uint64_t bit = UINT64_C(1) << hash % 64;
    record->has_new_code |= !(*word & bit);
    *word |= bit;
}

static __always_inline void *record_at(struct record *record, uint64_t offset)
{
    return record->parts + at_most(offset, RECORD_ROOM_BYTES);
}

/* Where up to RECORD_STEP_BYTES can be written, for record_extend() to take in. */
static __always_inline void *record_end(struct record *record)
{
    return record_at(record, record->size);
}

/* A part takes in nothing once the record is full. */
static __always_inline void record_begin_part(struct record *record, enum copy_kind kind,
                                              uint64_t address)
{
    *(struct copy_part *)record_end(record) = (struct copy_part){ kind, 0, address };
    record->last_part = record->size;
    record->size += sizeof(struct copy_part);
}

/* Adds what was written at record_end() to the last part. False when there is no room. */
static __always_inline bool record_extend(struct record *record, uint64_t size)
{
    if (record->size + size > RECORD_ROOM_BYTES)
        return false;
    record->size += size;
    ((struct copy_part *)record_at(record, record->last_part))->size += size;
    return true;
}

#endif
