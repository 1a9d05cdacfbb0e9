/* The names that the agent was given, or found in the GDB JIT interface. */
#include "tool/decode/jit/process.h"
#include "tool/model/builder.h"
#include "tool/symbols/elf_object.h"

struct object_reader {
    struct jit_process *process;
    struct jit_key_record record;
};

static void link_symbol(struct word_map *lists, uint64_t key, struct jit_symbol *symbol)
{
    uint64_t *newest = word_map_at(lists, key);
    symbol->older = (struct jit_symbol *)*newest;
    *newest = (uintptr_t)symbol;
}

/* Ends what a key stood for in an ancestor when that forked. Returns the newest of it, or NULL. */
static const struct jit_symbol *end_inherited(struct jit_process *process, uint64_t key,
                                              int64_t time_ns)
{
    for (const struct jit_process *child = process; child->parent; child = child->parent) {
        int64_t fork_ns = child->image->header.start_ns;
        const uint64_t *newest = word_map_find(&child->parent->by_key, key);
        const struct jit_symbol *symbol = newest ? (const struct jit_symbol *)*newest : NULL;
        while (symbol && symbol->from_ns > fork_ns)
            symbol = symbol->older;
        if (!symbol)
            continue;
        if (symbol->until_ns <= fork_ns ||
            word_map_find(&process->inherited_ends, (uintptr_t)symbol))
            return NULL;
        for (const struct jit_symbol *each = symbol; each && each->until_ns > fork_ns;
             each = each->older)
            *word_map_at(&process->inherited_ends, (uintptr_t)each) = (uint64_t)time_ns;
        return symbol;
    }
    return NULL;
}

/* Ends what a key stands for. Returns the newest of it, or NULL. */
static const struct jit_symbol *end_key(struct jit_process *process, uint64_t key, int64_t time_ns)
{
    const uint64_t *known = word_map_find(&process->by_key, key);
    if (!known)
        return end_inherited(process, key, time_ns);
    struct jit_symbol *newest = (struct jit_symbol *)*known;
    bool was_alive = newest->until_ns == INT64_MAX;
    for (struct jit_symbol *each = newest; each && each->until_ns == INT64_MAX; each = each->older)
        each->until_ns = LESSER(time_ns, JIT_AT_THE_END);
    return was_alive ? newest : NULL;
}

static void add_symbol(struct jit_process *process, enum jit_source source, uint64_t key,
                       struct jit_symbol symbol)
{
    if (jit_key_is_address(key))
        end_key(process, key, symbol.from_ns);
    struct jit_symbol *added = jit_symbols_add(&process->symbols[source], symbol);
    if (added)
        link_symbol(&process->by_key, key, added);
}

static const char *copy_text(struct arena *arena, const char *text)
{
    return text && *text ? arena_copy(arena, text, strlen(text)) : NULL;
}

static bool read_load(struct jit_process *process, struct cursor record)
{
    struct arena *arena = &process->symbols[JIT_FROM_CALLS].arena;
    struct jit_load_record load;
    cursor_read(&record, &load, sizeof load);
    struct cursor rows =
        cursor_slice(&record, (uint64_t)load.line_count * sizeof(struct jit_line_row));
    struct jit_symbol symbol = { .start = load.address,
                                 .end = load.address + load.size,
                                 .from_ns = load.time_ns,
                                 .vtune_id = load.key & JIT_KEY_VTUNE ? (uint32_t)load.key : 0 };
    symbol.name = copy_text(arena, cursor_string(&record));
    symbol.file = copy_text(arena, cursor_string(&record));
    symbol.module = copy_text(arena, cursor_string(&record));
    if (record.failed || !symbol.name)
        return !record.failed;
    if (symbol.file && load.line_count)
        symbol.lines = arena_allocate(arena, load.line_count * sizeof *symbol.lines);
    for (struct jit_line_row row; symbol.lines && cursor_read(&rows, &row, sizeof row);)
        symbol.lines[symbol.line_count++] = (struct jit_line){ row.offset, row.line, symbol.file };
    jit_symbol_sort_lines(&symbol);
    if (load.inlined_into)
        link_symbol(&process->inlined, load.inlined_into,
                    arena_copy(arena, &symbol, sizeof symbol));
    else
        add_symbol(process, JIT_FROM_CALLS, load.key, symbol);
    return true;
}

static bool read_move(struct jit_process *process, struct cursor record)
{
    struct jit_move_record move;
    if (!cursor_read(&record, &move, sizeof move))
        return false;
    const struct jit_symbol *old = end_key(process, move.key, move.time_ns);
    if (old) {
        struct jit_symbol symbol = *old;
        symbol.start = move.address;
        symbol.end = move.address + (old->end - old->start);
        symbol.from_ns = move.time_ns;
        add_symbol(process, JIT_FROM_CALLS, move.address, symbol);
    }
    return true;
}

static void add_function(void *context, const struct object_function *function)
{
    struct object_reader *reader = context;
    struct arena *arena = &reader->process->symbols[JIT_FROM_GDB].arena;
    struct jit_symbol symbol = {
        .start = function->address,
        .end = function->address + function->size,
        .from_ns = reader->record.time_ns,
        .name = copy_text(arena, function->name),
        .lines = function->line_count
                     ? arena_allocate(arena, function->line_count * sizeof *symbol.lines)
                     : NULL,
        .line_count = function->line_count,
        .may_be_late = true,
    };
    for (size_t i = 0; i < function->line_count; i++) {
        const struct object_line *line = &function->lines[i];
        bool is_same_file = i > 0 && line->file == line[-1].file;
        symbol.lines[i] = (struct jit_line){
            .offset = line->address - function->address,
            .line = line->line,
            .file = is_same_file ? symbol.lines[i - 1].file : copy_text(arena, line->file),
        };
    }
    if (symbol.name)
        add_symbol(reader->process, JIT_FROM_GDB, reader->record.key, symbol);
}

bool jit_journal_read(struct jit_process *process, uint32_t type, struct cursor record)
{
    if (type == RECORD_JIT_LOAD)
        return read_load(process, record);
    if (type == RECORD_JIT_MOVE)
        return read_move(process, record);
    struct object_reader reader = { .process = process };
    if (!cursor_read(&record, &reader.record, sizeof reader.record))
        return false;
    if (type == RECORD_JIT_UNLOAD)
        end_key(process, reader.record.key, reader.record.time_ns);
    else if (!elf_object_read(record.next, cursor_left(&record), add_function, &reader))
        builder_note(
            process->image->finalize->profile, NOTE_WARNING,
            "an entry of the GDB JIT interface is no readable ELF object, so its generated "
            "code has no name; tell the JIT's authors");
    return true;
}
