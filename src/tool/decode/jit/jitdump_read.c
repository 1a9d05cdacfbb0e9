#include "tool/decode/jit/jitdump_read.h"

#include "common/spool/jitdump.h"
#include "tool/decode/jit/v8_names.h"
#include "tool/util/word_map.h"

#define V8_PADDING UINT32_C(0xdeadbeef)

/* The sizes of the ELF header that perf has put before each function. */
enum { SHORT_HEADER_BYTES = 64, LONG_HEADER_BYTES = 128 };
enum { LINE_ENTRY_BYTES = 16, RECORD_ALIGNMENT = 8 };

struct line_table {
    struct cursor entries;
    uint64_t count;
    size_t offset;             /* of its record */
    struct jit_symbol *symbol; /* NULL until its load */
};

struct moved_symbol {
    struct jit_symbol *copy;
    const struct jit_symbol *original;
};

struct dump {
    const struct jitdump_setting *setting;
    struct jitdump_header header;
    struct jit_symbols *symbols;
    VECTOR(struct line_table) tables;
    VECTOR(struct moved_symbol) moves;
    struct word_map waiting_tables; /* by the address of their code; one more than the index */
    struct word_map by_index;
};

static bool is_possible(const struct dump *dump, double time_ns)
{
    const struct jit_span *possible = &dump->setting->possible_times;
    return time_ns >= (double)possible->from_ns && time_ns < (double)possible->until_ns;
}

static int64_t spool_time(const struct dump *dump, uint64_t time)
{
    const struct jitdump_setting *setting = dump->setting;
    if (dump->header.flags & JITDUMP_COUNTS_TICKS) {
        double time_ns = (double)setting->ticks_ns +
                         (double)(int64_t)(time - setting->ticks) * setting->ns_per_tick;
        return is_possible(dump, time_ns) ? (int64_t)time_ns : JIT_AT_THE_END;
    }
    if (is_possible(dump, (double)time))
        return (int64_t)time;
    uint64_t shifted = time - (uint64_t)setting->unix_offset_ns;
    return is_possible(dump, (double)shifted) ? (int64_t)shifted : JIT_AT_THE_END;
}

/* After a fork, parent and child may write to one file. */
static bool is_ours(const struct dump *dump, uint32_t pid)
{
    bool is_own_file = !dump->setting->is_forked || dump->header.pid == dump->setting->pid;
    return pid == dump->setting->pid || (is_own_file && (pid == dump->header.pid || pid == 0));
}

/* Some producers pad the name, and some the record. */
static const uint8_t *take_code(struct cursor *record, uint64_t size)
{
    size_t spare = cursor_left(record) - LESSER(size, cursor_left(record));
    struct cursor padded = *record;
    if (spare < RECORD_ALIGNMENT && cursor_unsigned(&padded, spare) == 0)
        *record = padded;
    return cursor_left(record) > 0 ? cursor_bytes(record, size) : NULL;
}

static bool read_load(struct dump *dump, int64_t time_ns, struct cursor record)
{
    struct jitdump_load load;
    cursor_read(&record, &load, sizeof load);
    struct jit_symbol symbol = { .start = load.address,
                                 .end = load.address + load.size,
                                 .from_ns = time_ns,
                                 .name = cursor_string(&record),
                                 .may_be_late = true };
    symbol.bytes = take_code(&record, load.size);
    if (record.failed || symbol.end < symbol.start)
        return false;
    struct jit_symbol *added =
        *symbol.name && is_ours(dump, load.pid) ? jit_symbols_add(dump->symbols, symbol) : NULL;
    uint64_t *table = word_map_find(&dump->waiting_tables, load.address);
    if (table && *table && *table <= dump->tables.count) {
        dump->tables.items[*table - 1].symbol = added;
        *table = 0;
    }
    if (added)
        *word_map_at(&dump->by_index, load.index) = (uintptr_t)added;
    return true;
}

static bool read_move(struct dump *dump, int64_t time_ns, struct cursor record)
{
    struct jitdump_move move;
    if (!cursor_read(&record, &move, sizeof move))
        return false;
    if (!is_ours(dump, move.pid))
        return true;
    uint64_t *known = word_map_find(&dump->by_index, move.index);
    if (!known)
        return dump->setting->is_forked;
    struct jit_symbol *old = (struct jit_symbol *)*known;
    struct jit_symbol symbol = *old;
    symbol.start = move.address;
    symbol.end = move.address + (old->end - old->start);
    symbol.from_ns = time_ns;
    struct jit_symbol *moved = jit_symbols_add(dump->symbols, symbol);
    if (!moved)
        return false;
    old->until_ns = time_ns;
    *known = (uintptr_t)moved;
    VECTOR_PUSH(&dump->moves, (struct moved_symbol){ moved, old });
    return true;
}

static bool read_lines(struct dump *dump, size_t offset, struct cursor record)
{
    uint64_t address = cursor_u64(&record);
    uint64_t count = cursor_u64(&record);
    if (record.failed || count > cursor_left(&record) / (LINE_ENTRY_BYTES + 1))
        return false;
    if (count > 0)
        *word_map_at(&dump->waiting_tables, address) =
            VECTOR_PUSH(&dump->tables, (struct line_table){ record, count, offset, NULL }) + 1;
    return true;
}

static bool has_sound_unwind_data(struct cursor record)
{
    struct jitdump_unwind unwind;
    return cursor_read(&record, &unwind, sizeof unwind) && unwind.size <= cursor_left(&record) &&
           unwind.header_size <= unwind.size;
}

static bool read_record(struct dump *dump, const struct jitdump_head *head, size_t offset,
                        struct cursor record)
{
    switch (head->kind) {
    case JITDUMP_LOAD:
        return read_load(dump, spool_time(dump, head->time), record);
    case JITDUMP_MOVE:
        return read_move(dump, spool_time(dump, head->time), record);
    case JITDUMP_LINES:
        return read_lines(dump, offset, record);
    case JITDUMP_UNWIND:
        return has_sound_unwind_data(record);
    default:
        return head->kind == JITDUMP_CLOSE;
    }
}

/* V8 and LLVM add the size of perf's ELF header to the address of each line. */
static uint64_t find_line_shift(const struct dump *dump)
{
    uint64_t least = UINT64_MAX;
    VECTOR_EACH(&dump->tables, table) {
        struct cursor entries = table->entries;
        uint64_t offset = table->symbol ? cursor_u64(&entries) - table->symbol->start : UINT64_MAX;
        least = LESSER(least, offset);
    }
    if (least == SHORT_HEADER_BYTES || least == LONG_HEADER_BYTES)
        return least;
    return dump->header.padding == V8_PADDING && least > SHORT_HEADER_BYTES ? SHORT_HEADER_BYTES
                                                                            : 0;
}

/* Counts the bytes before the NUL that the symbol's next entry, or the record's padding, follows.
 */
static size_t measure_script(struct cursor entries, const struct jit_symbol *symbol, bool is_last,
                             size_t own_size)
{
    size_t left = cursor_left(&entries);
    if (is_last)
        return left - own_size - 1 < RECORD_ALIGNMENT ? own_size : left;
    for (size_t size = 0; size < left; size++) {
        struct cursor next = entries;
        cursor_bytes(&next, size);
        if (cursor_u8(&next) == 0 &&
            cursor_u64(&next) - symbol->start <= symbol->end - symbol->start + LONG_HEADER_BYTES)
            return size;
    }
    return left;
}

static bool is_text(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] < ' ')
            return false;
    }
    return size > 0;
}

/* Node 20 writes stray memory, NULs and all, in place of most names of scripts. Only the length is
 * right, which tells the function's own script from those of inlined functions. */
static const char *take_script(struct cursor *entries, const struct jit_symbol *symbol,
                               bool is_last, size_t own_size)
{
    const char *written = (const char *)entries->next;
    size_t size = measure_script(*entries, symbol, is_last, own_size);
    size_t length = strnlen(written, cursor_left(entries));
    bool is_whole = is_last ? cursor_left(entries) - length - 1 < RECORD_ALIGNMENT : length == size;
    cursor_bytes(entries, is_last ? 0 : size + 1);
    if (is_whole && is_text((const uint8_t *)written, length))
        return written + v8_scheme_size(written);
    return size == own_size ? symbol->file : NULL;
}

static bool decode_lines(struct dump *dump, struct line_table *table, uint64_t shift)
{
    struct jit_symbol *symbol = table->symbol;
    struct arena *arena = &dump->symbols->arena;
    struct v8_place own = v8_place_in_name(symbol->name);
    if (own.script) {
        const char *script = arena_copy(arena, own.script, own.script_size);
        symbol->file = script + v8_scheme_size(script);
    }
    symbol->lines = arena_allocate(arena, table->count * sizeof *symbol->lines);
    const char *file = NULL;
    for (uint64_t i = 0; i < table->count && !table->entries.failed; i++) {
        uint64_t offset = cursor_u64(&table->entries) - shift - symbol->start;
        uint32_t line = cursor_u32(&table->entries);
        cursor_u32(&table->entries); /* the column */
        const char *written =
            dump->header.padding == V8_PADDING
                ? take_script(&table->entries, symbol, i + 1 == table->count, own.script_size)
                : cursor_string(&table->entries);
        /* This name stands for the one before. */
        file = written && strcmp(written, "\xff") == 0 ? file : written;
        if (offset < symbol->end - symbol->start && offset <= UINT32_MAX)
            symbol->lines[symbol->line_count++] =
                (struct jit_line){ offset, file && line <= INT32_MAX ? line : 0, file };
    }
    if (table->entries.failed)
        symbol->line_count = 0;
    jit_symbol_sort_lines(symbol);
    return !table->entries.failed;
}

static void attach_lines(struct dump *dump, struct jit_flaws *flaws)
{
    uint64_t shift = find_line_shift(dump);
    VECTOR_EACH(&dump->tables, table) {
        if (table->symbol && !decode_lines(dump, table, shift))
            jit_flaws_add(flaws, table->offset);
    }
    VECTOR_EACH(&dump->moves, move) {
        move->copy->file = move->original->file;
        move->copy->lines = move->original->lines;
        move->copy->line_count = move->original->line_count;
    }
}

/* A producer that writes through a mapping leaves zeroes after its last record. */
static bool is_blank(const uint8_t *next, const uint8_t *end)
{
    while (next < end && *next == 0)
        next++;
    return next == end;
}

bool jitdump_read(struct cursor file, const struct jitdump_setting *setting,
                  struct jit_symbols *symbols, struct jit_flaws *flaws)
{
    struct dump dump = { .setting = setting, .symbols = symbols };
    if (!cursor_read(&file, &dump.header, sizeof dump.header) ||
        dump.header.magic != JITDUMP_MAGIC || dump.header.size < sizeof dump.header ||
        !cursor_seek(&file, dump.header.size))
        return false;
    while (cursor_left(&file) > 0 && !is_blank(file.next, file.end)) {
        size_t offset = cursor_offset(&file);
        struct jitdump_head head;
        cursor_read(&file, &head, sizeof head);
        /* A size that is too small wraps around, and ends the reading like one that is too large.
         */
        struct cursor record = cursor_slice(&file, (uint64_t)head.size - sizeof head);
        if (record.failed || !read_record(&dump, &head, offset, record))
            jit_flaws_add(flaws, offset);
    }
    attach_lines(&dump, flaws);
    VECTOR_FREE(&dump.tables);
    VECTOR_FREE(&dump.moves);
    word_map_free(&dump.waiting_tables);
    word_map_free(&dump.by_index);
    return true;
}
