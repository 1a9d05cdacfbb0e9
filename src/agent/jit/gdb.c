#include "agent/jit/gdb.h"

#include <elf.h>

#include "agent/jit/gdb_descriptors.h"
#include "agent/runtime/memory.h"
#include "agent/wall/handover.h"
#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/spool/jit.h"

enum {
    BUCKETS = 16384,
    MAX_ENTRIES = 1 << 20,
    NEW_AT_A_TIME = 128,
    KNOWN_AT_A_TIME = 16,
    /* Going over known entries again takes at most a hundredth of the time. */
    BACK_OFF_FACTOR = 100,
    END_BYTES = 2048,
};

struct descriptor {
    uint32_t version;
    uint32_t action;
    uintptr_t relevant;
    uintptr_t first;
};

struct entry {
    uintptr_t next;
    uintptr_t previous;
    uintptr_t object;
    uint64_t size;
};

/* An address at which an entry has been. */
struct known {
    struct known *next;
    struct known *next_live;
    uintptr_t address;
    uint64_t fingerprint; /* 0: it has gone */
    uint32_t round;       /* in which it was last on its list */
};

/* New entries are at the head of a list by custom. A round goes over all the lists, a few entries
 * at a time, to find the rest, and those that have gone. */
static struct {
    uint32_t number;
    size_t list;
    uintptr_t next; /* 0: at the list's head */
    size_t visited;
    int64_t back_off_until_ns;
} scan;

static struct known **buckets;
static struct known *live;
/* One writer for all threads keeps the records in order. */
static struct spool_writer writer;
static atomic_flag is_watching = ATOMIC_FLAG_INIT;
static uint64_t stored_bytes;
static bool has_warned;

void gdb_start(bool is_forked)
{
    writer = (struct spool_writer){ .spool = session->spool };
    stored_bytes = 0;
    has_warned = false;
    /* Another thread may have been halfway through the bookkeeping when this one forked. */
    bool was_watching = atomic_flag_test_and_set(&is_watching);
    if (!is_forked || was_watching) {
        live = NULL;
        for (size_t i = 0; buckets && i < BUCKETS; i++) {
            for (struct known *known = buckets[i]; known; known = known->next)
                known->fingerprint = 0;
        }
    }
    atomic_flag_clear(&is_watching);
}

void gdb_move_writer(struct spool_move *move)
{
    spool_move_writer(move, &writer);
}

static struct known *known_at(uintptr_t address)
{
    buckets = buckets ? buckets : memory_take(BUCKETS * sizeof *buckets);
    if (!buckets)
        return NULL;
    struct known **bucket = &buckets[hash_word(address) % BUCKETS];
    struct known *known = *bucket;
    while (known && known->address != address)
        known = known->next;
    if (!known && (known = memory_take(sizeof *known))) {
        *known = (struct known){ .next = *bucket, .address = address };
        *bucket = known;
    }
    return known;
}

/* A new entry often has the addresses and the size of one that was just freed. The two ends of an
 * object hold its section headers and names. 0 for what is no ELF object. */
static uint64_t take_fingerprint(const struct entry *entry)
{
    uint8_t bytes[2 * END_BYTES];
    size_t size = LESSER(entry->size, sizeof bytes);
    bool is_whole = size == entry->size;
    if (size < sizeof(Elf64_Ehdr) ||
        !memory_copy(entry->object, bytes, is_whole ? size : END_BYTES) ||
        memcmp(bytes, ELFMAG, SELFMAG) != 0 ||
        (!is_whole &&
         !memory_copy(entry->object + entry->size - END_BYTES, bytes + END_BYTES, END_BYTES)))
        return 0;
    return hash_combine(hash_bytes(bytes, size), entry->size) | 1;
}

static void write_unload(const struct known *known, int64_t now_ns)
{
    struct jit_key_record record = { now_ns, JIT_KEY_GDB | known->address };
    writer_add(&writer, RECORD_JIT_UNLOAD, &record, sizeof record, NULL, 0);
}

static void write_object(const struct known *known, const struct entry *entry, int64_t now_ns)
{
    struct jit_key_record fixed = { now_ns, JIT_KEY_GDB | known->address };
    if (entry->size > RECORD_MAX_BYTES - sizeof fixed ||
        stored_bytes + entry->size > writer.spool->capacity / 4) {
        if (!has_warned)
            writer_note(&writer, true,
                        "some objects of the GDB JIT interface were too large or too many to keep, "
                        "so their generated code has no names; have the JIT write a perf map");
        has_warned = true;
        return;
    }
    stored_bytes += entry->size;
    handover_give_up();
    char *record = writer_begin(&writer, RECORD_JIT_OBJECT, sizeof fixed + entry->size);
    if (record && memory_copy(entry->object, record + sizeof fixed, entry->size)) {
        memcpy(record, &fixed, sizeof fixed);
        writer_commit(&writer);
    }
}

enum visit { VISIT_NEW, VISIT_KNOWN, VISIT_UNREADABLE };

/* Moves `address` on to the next entry. */
static enum visit visit(uintptr_t *address, int64_t now_ns)
{
    struct entry entry;
    if (!memory_copy(*address, &entry, sizeof entry))
        return VISIT_UNREADABLE;
    uint64_t fingerprint = take_fingerprint(&entry);
    struct known *known = fingerprint ? known_at(*address) : NULL;
    *address = entry.next;
    if (!known)
        return VISIT_KNOWN;
    known->round = scan.number;
    if (known->fingerprint == fingerprint)
        return VISIT_KNOWN;
    if (known->fingerprint) {
        write_unload(known, now_ns);
    } else {
        known->next_live = live;
        live = known;
    }
    known->fingerprint = fingerprint;
    write_object(known, &entry, now_ns);
    return VISIT_NEW;
}

static uintptr_t first_entry(uintptr_t address)
{
    struct descriptor descriptor;
    bool is_sound = memory_copy(address, &descriptor, sizeof descriptor) && descriptor.version == 1;
    return is_sound ? descriptor.first : 0;
}

static void visit_heads(const uintptr_t *descriptors, size_t count, int64_t now_ns)
{
    for (size_t list = 0; list < count; list++) {
        uintptr_t address = first_entry(descriptors[list]);
        for (size_t i = 0; address && i < NEW_AT_A_TIME && visit(&address, now_ns) == VISIT_NEW;
             i++)
            continue;
    }
}

static void begin_round(void)
{
    scan.number++;
    scan.list = scan.next = scan.visited = 0;
}

static void end_round(int64_t now_ns)
{
    for (struct known **link = &live; *link;) {
        struct known *known = *link;
        if (known->round == scan.number) {
            link = &known->next_live;
            continue;
        }
        write_unload(known, now_ns);
        known->fingerprint = 0;
        *link = known->next_live;
    }
    begin_round();
}

static bool is_still_linked(uintptr_t address)
{
    struct entry entry;
    return memory_copy(address, &entry, sizeof entry) &&
           memory_copy(entry.previous, &entry, sizeof entry) && entry.next == address;
}

/* Returns whether it found new entries. */
static bool continue_round(const uintptr_t *descriptors, size_t count, int64_t now_ns, bool is_last)
{
    size_t seen[VISIT_UNREADABLE + 1] = { 0 };
    if (is_last || (scan.next && !is_still_linked(scan.next)))
        begin_round();
    while (scan.list < count &&
           (is_last || (seen[VISIT_NEW] < NEW_AT_A_TIME && seen[VISIT_KNOWN] < KNOWN_AT_A_TIME))) {
        scan.next = scan.next ? scan.next : first_entry(descriptors[scan.list]);
        if (scan.next)
            seen[visit(&scan.next, now_ns)]++;
        if (seen[VISIT_UNREADABLE] || ++scan.visited > MAX_ENTRIES) {
            begin_round();
            return false;
        }
        scan.list += !scan.next;
    }
    if (scan.list == count)
        end_round(now_ns);
    return seen[VISIT_NEW] > 0;
}

void gdb_watch(int64_t now_ns, bool is_last)
{
    if (atomic_flag_test_and_set(&is_watching))
        return;
    const uintptr_t *descriptors;
    size_t count = gdb_descriptors_find(now_ns, &descriptors);
    visit_heads(descriptors, count, now_ns);
    if (count > 0 && (is_last || now_ns >= scan.back_off_until_ns)) {
        int64_t start_ns = clock_now_ns();
        if (!continue_round(descriptors, count, now_ns, is_last))
            scan.back_off_until_ns = start_ns + (clock_now_ns() - start_ns) * BACK_OFF_FACTOR;
    }
    atomic_flag_clear(&is_watching);
}
