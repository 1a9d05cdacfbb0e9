#include "agent/jit/dump_tables.h"

#include "agent/runtime/memory.h"
#include "agent/wall/handover.h"
#include "common/base/clock.h"
#include "common/base/system_call.h"
#include "common/spool/jitdump.h"
#include "common/unwind/step.h"

enum {
    MAX_DUMPS = 4,
    FIRST_MAPPED_BYTES = 64 * 1024,
    MOST_MAPPED_BYTES = 1 << 30,
    RECORDS_AT_A_TIME = 128,
    BACK_OFF_NS = 500 * 1000,
    MAX_TABLE_BYTES = 64 * 1024,
    MAX_CODE_BYTES = 16 << 20,
    MAX_KEPT_BYTES = 32 << 20,
    AREA_BYTES = 4096,
    BUCKETS = 16384,
    MAX_TRIES = 256,
    OPENING_BYTES = 16,
};

/* A file is followed through a mapping, which needs no descriptor. Past the file's end it reads as
 * zeroes or not at all. */
struct dump {
    uint64_t inode;
    _Atomic uintptr_t mapping;
    size_t mapped_bytes;
    size_t offset;        /* of the next record */
    size_t unwind_offset; /* of the record that waits for its load, or 0 */
};

struct table {
    struct unwind_module module; /* its range is the code's */
    size_t first_entry;
    /* Tells whether the code is still there: a jitdump never says that it has gone. */
    uint8_t opening[OPENING_BYTES];
    uint8_t bytes[];
};

/* A table has one in each area that its code touches. The newest comes first. */
struct link {
    const struct table *table;
    const struct link *next;
};

/* Enough of any record to know that its head was written whole. */
struct record_start {
    struct jitdump_head head;
    struct jitdump_load load;
    char name_start[8];
};

static struct dump dumps[MAX_DUMPS];
static _Atomic size_t dump_count;
static _Atomic(const struct link *) buckets[BUCKETS];
static atomic_flag is_reading = ATOMIC_FLAG_INIT;
static _Atomic int64_t back_off_until_ns;
static size_t kept_bytes;

void dump_tables_follow(int descriptor, uint64_t inode)
{
    for (size_t i = 0; i < MAX_DUMPS; i++) {
        if (dumps[i].mapped_bytes && dumps[i].inode == inode)
            return;
    }
    size_t index = dump_count++;
    if (index >= MAX_DUMPS)
        return;
    dumps[index].inode = inode;
    dumps[index].mapped_bytes = FIRST_MAPPED_BYTES;
    dumps[index].mapping =
        (uintptr_t)system_map(FIRST_MAPPED_BYTES, PROT_READ, MAP_SHARED, descriptor);
}

void dump_tables_unlock(void)
{
    atomic_flag_clear(&is_reading);
}

static bool map_up_to(struct dump *dump, size_t end)
{
    if (end <= dump->mapped_bytes || end > MOST_MAPPED_BYTES)
        return end <= dump->mapped_bytes;
    size_t size = align_up(end + end / 4, FIRST_MAPPED_BYTES);
    /* A fork must not find an address that the mapping has left. */
    uintptr_t old = atomic_exchange(&dump->mapping, 0);
    system_unlock((void *)old, dump->mapped_bytes);
    long moved = system_grow((void *)old, dump->mapped_bytes, size);
    dump->mapped_bytes = moved < 0 ? dump->mapped_bytes : size;
    dump->mapping = moved < 0 ? old : (uintptr_t)moved;
    return moved >= 0;
}

/* Zeroes stand for what has not been written. `size` is at most a page. */
static void read_so_far(struct dump *dump, size_t offset, void *into, size_t size)
{
    bool is_mapped = map_up_to(dump, offset + size);
    if (is_mapped && memory_copy(dump->mapping + offset, into, size))
        return;
    memset(into, 0, size);
    if (is_mapped)
        memory_copy(dump->mapping + offset, into,
                    LESSER(size, MACHINE_PAGE_BYTES - offset % MACHINE_PAGE_BYTES));
}

static void *take(size_t size)
{
    kept_bytes += size;
    return kept_bytes <= MAX_KEPT_BYTES ? memory_take(size) : NULL;
}

static bool next_entry(const struct table *table, size_t *offset, struct cfi_entry *entry)
{
    for (size_t next = *offset;; *offset = next) {
        if (cfi_read_entry(&table->module, *offset, entry, &next))
            return true;
        if (next == 0)
            return false;
    }
}

/* Producers disagree on where the tables are meant to lie, but the first entry is the code's start
 * for all of them. A header begins with its version, 1, which is no length of an entry. */
static bool place(struct table *table, size_t header_size)
{
    struct cfi_entry entry;
    table->first_entry = table->bytes[0] == 1 ? header_size : 0;
    if (!next_entry(table, &table->first_entry, &entry))
        return false;
    table->module.bias = table->module.start - entry.start;
    return true;
}

static void publish(const struct table *table)
{
    for (uintptr_t area = table->module.start / AREA_BYTES;
         area <= (table->module.end - 1) / AREA_BYTES; area++) {
        struct link *link = take(sizeof *link);
        if (!link)
            return;
        *link = (struct link){ table, buckets[area % BUCKETS] };
        buckets[area % BUCKETS] = link;
    }
}

static void add_table(struct dump *dump, const struct record_start *start)
{
    const struct jitdump_load *load = &start->load;
    size_t offset = dump->unwind_offset + sizeof(struct jitdump_head);
    struct jitdump_unwind unwind;
    read_so_far(dump, offset, &unwind, sizeof unwind);
    offset += sizeof unwind;
    if (unwind.size > MAX_TABLE_BYTES || unwind.header_size >= unwind.size ||
        offset + unwind.size > dump->offset || load->size == 0 || load->size > MAX_CODE_BYTES ||
        load->address + load->size < load->address)
        return;
    struct table *table = take(sizeof *table + unwind.size);
    if (!table)
        return;
    table->module = (struct unwind_module){ .start = load->address,
                                            .end = load->address + load->size,
                                            .tables = table->bytes,
                                            .tables_size = unwind.size };
    if (memory_copy(dump->mapping + offset, table->bytes, unwind.size) &&
        memory_copy(load->address, table->opening, LESSER(load->size, OPENING_BYTES)) &&
        place(table, unwind.header_size))
        publish(table);
}

static bool is_written(const struct record_start *start)
{
    static const struct jitdump_load nothing;
    if (start->head.size < sizeof start->head)
        return false;
    return start->head.kind == JITDUMP_LOAD ? start->name_start[0] || start->name_start[1]
                                            : memcmp(&start->load, &nothing, sizeof nothing) != 0;
}

static bool read_record(struct dump *dump)
{
    if (dump->offset == 0) {
        struct jitdump_header header;
        read_so_far(dump, 0, &header, sizeof header);
        dump->offset = header.magic == JITDUMP_MAGIC && header.pid ? header.size : 0;
        return dump->offset != 0;
    }
    struct record_start start;
    read_so_far(dump, dump->offset, &start, sizeof start);
    if (!is_written(&start))
        return false;
    if (start.head.kind == JITDUMP_LOAD && dump->unwind_offset)
        add_table(dump, &start);
    if (start.head.kind == JITDUMP_LOAD || start.head.kind == JITDUMP_UNWIND)
        dump->unwind_offset = start.head.kind == JITDUMP_UNWIND ? dump->offset : 0;
    dump->offset += start.head.size;
    return true;
}

static void catch_up(void)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns < back_off_until_ns || atomic_flag_test_and_set(&is_reading))
        return;
    for (struct dump *dump = dumps; dump < dumps + MAX_DUMPS; dump++) {
        for (size_t i = 0; dump->mapping && i < RECORDS_AT_A_TIME && read_record(dump); i++)
            continue;
    }
    back_off_until_ns = clock_now_ns() + BACK_OFF_NS;
    atomic_flag_clear(&is_reading);
}

static const struct table *find_table(struct stack_window *memory, uintptr_t address)
{
    const struct link *link = buckets[address / AREA_BYTES % BUCKETS];
    for (size_t tries = 0; link && tries < MAX_TRIES; link = link->next, tries++) {
        const struct unwind_module *code = &link->table->module;
        if (address >= code->start && address < code->end)
            return window_matches(memory, code->start, link->table->opening,
                                  LESSER(code->end - code->start, OPENING_BYTES))
                       ? link->table
                       : NULL;
    }
    return NULL;
}

/* Gives a module whose index is the one entry that covers `address`. */
static bool find_entry(const struct table *table, uintptr_t address, struct unwind_module *module,
                       struct unwind_index_row *only_row, struct cfi_entry *entry)
{
    *module = table->module;
    module->index = only_row;
    module->index_count = 1;
    for (size_t offset = table->first_entry, next = 1; next != 0; offset = next) {
        *only_row = (struct unwind_index_row){ .entry = (int32_t)offset };
        if (cfi_read_entry(module, offset, entry, &next) &&
            address - module->bias - entry->start < entry->end - entry->start)
            return true;
    }
    return false;
}

enum unwind_result dump_tables_step(const struct unwinder *unwinder, struct stack_window *stack,
                                    struct unwind_frame *frame)
{
    if (LIKELY(dump_count == 0))
        return UNWIND_FAILED;
    catch_up();
    uintptr_t address = frame->pc - !frame->is_interrupted;
    const struct table *table = find_table(stack, address);
    struct unwind_module module;
    struct unwind_index_row only_row;
    struct cfi_entry entry;
    struct cfi_row row;
    if (!table || !find_entry(table, address, &module, &only_row, &entry) ||
        !cfi_find_row(&module, &entry, address - module.bias, &row))
        return UNWIND_FAILED;

    /* A JIT's tables are less dependable than a compiler's, so what they give is checked. */
    unwind_saves saves = 0;
    unwind_rule rule = rule_from_row(&row, entry.return_column, &saves);
    struct unwind_frame caller = *frame;
    if (step_by_rule(unwinder, stack, &module, rule, &saves, &caller) != UNWIND_STEPPED ||
        !step_can_return_to(unwinder, stack, caller.pc))
        return UNWIND_FAILED;
    *frame = caller;
    handover_give_up();
    return UNWIND_STEPPED;
}
