#include "tool/decode/jit/process.h"

#include <string.h>

#include "tool/model/builder.h"

/* How many ended symbols may hide one that lives on, and how many late ones are told apart. */
enum { MAX_HIDDEN_DEPTH = 4, MAX_LATE_CANDIDATES = 1024, MAX_VERSIONS = 4096 };

struct search {
    struct jit_process *process;
    uint64_t address;
    int64_t time_ns;
    struct jit_span *span;
    /* The process or one of its ancestors, and the time at which its names are seen. */
    struct jit_process *owner;
    int64_t owner_ns;
};

/* When the symbol ends for the searching process, which knows of its ancestors only until their
 * forks. */
static int64_t end_of(const struct search *search, const struct jit_symbol *symbol)
{
    int64_t known_until_ns = INT64_MAX;
    for (const struct jit_process *each = search->process;; each = each->parent) {
        const uint64_t *taken_back = word_map_find(&each->inherited_ends, (uintptr_t)symbol);
        int64_t end_ns = each == search->owner ? symbol->until_ns
                         : taken_back          ? (int64_t)*taken_back
                                               : INT64_MAX;
        if (end_ns < known_until_ns)
            return end_ns;
        if (each == search->owner)
            return INT64_MAX;
        known_until_ns = each->image->header.start_ns;
    }
}

static const struct jit_symbol *find_present(const struct search *search,
                                             struct jit_symbols *symbols)
{
    const struct jit_symbol *symbol =
        jit_symbols_before(symbols, search->address, search->owner_ns, UINT32_MAX);
    if (search->owner == search->process) {
        const struct jit_symbol *next =
            jit_symbols_after(symbols, search->address, search->time_ns, UINT32_MAX);
        jit_span_narrow(search->span, symbol ? symbol->from_ns : INT64_MIN,
                        next ? next->from_ns : INT64_MAX);
    }
    for (size_t depth = 0; symbol && depth < MAX_HIDDEN_DEPTH; depth++) {
        int64_t end_ns = end_of(search, symbol);
        if (search->time_ns < end_ns) {
            jit_span_narrow(search->span, INT64_MIN, end_ns);
            return symbol;
        }
        jit_span_narrow(search->span, end_ns, INT64_MAX);
        symbol = jit_symbols_before(symbols, search->address, symbol->from_ns, symbol->order);
    }
    return NULL;
}

/* The part of a symbol's range that lies in one block. */
struct overlap {
    size_t offset;
    size_t size;
};

static struct overlap overlap_of(const struct jit_symbol *symbol, const struct jit_block *block)
{
    uint64_t start = GREATER(symbol->start, block->address);
    return (struct overlap){ start - block->address,
                             LESSER(symbol->end, block->address + JIT_BLOCK_BYTES) - start };
}

/* Whether other code had taken the place of the sampled code by the time of the name. */
static bool was_replaced(const struct search *search, const struct jit_block *sampled,
                         const struct jit_symbol *symbol)
{
    struct overlap part = overlap_of(symbol, sampled);
    const uint8_t *named =
        symbol->bytes
            ? symbol->bytes + (sampled->address + part.offset - symbol->start)
            : jit_history_block(&search->process->history, search->address, symbol->from_ns, NULL)
                      ->bytes +
                  part.offset;
    return jit_count_differences(sampled->bytes + part.offset, named, part.size) > part.size / 2;
}

/* Counts the versions of the code in the symbol's range, and sets which was sampled. */
static size_t count_versions(const struct search *search, const struct jit_block *sampled,
                             const struct jit_symbol *symbol, size_t *position)
{
    static const uint8_t zeroes[JIT_BLOCK_BYTES];
    const struct jit_history *history = &search->process->history;
    struct overlap part = overlap_of(symbol, sampled);
    size_t first = jit_history_rank(history, search->address, INT64_MIN);
    size_t end = jit_history_rank(history, search->address, symbol->from_ns);
    const uint8_t *last = zeroes;
    size_t count = 0;
    for (size_t i = first; end - first <= MAX_VERSIONS && i < end; i++) {
        const struct jit_block *block = &history->blocks.items[i];
        count += memcmp(last + part.offset, block->bytes + part.offset, part.size) != 0;
        last = block->bytes;
        if (block == sampled)
            *position = count - 1;
    }
    return count;
}

/* Names of one range that were flushed together are matched in order to its code versions. */
static const struct jit_symbol *choose_candidate(const struct search *search,
                                                 const struct jit_block *sampled,
                                                 const struct jit_symbol **candidates, size_t count)
{
    const struct jit_symbol *last = candidates[count - 1];
    bool is_one_name = true;
    for (size_t i = 0; i < count; i++)
        is_one_name &= strcmp(candidates[i]->name, last->name) == 0;
    if (is_one_name)
        return sampled && was_replaced(search, sampled, last) ? NULL : last;
    size_t position = count;
    if (sampled && count_versions(search, sampled, last, &position) == count && position < count)
        return candidates[position];
    builder_note(search->process->image->finalize->profile, NOTE_WARNING,
                 "several generated functions ran at one address before their names were written, "
                 "so the last name has the samples of all; have the JIT flush each name, with its "
                 "true time, before the code runs");
    return last;
}

/* A JIT may write its names late: from a buffer, or all at its exit. */
static const struct jit_symbol *find_late(const struct search *search, struct jit_symbols *symbols)
{
    const struct jit_symbol *candidates[MAX_LATE_CANDIDATES];
    size_t count = 0;
    const struct jit_symbol *next =
        jit_symbols_after(symbols, search->address, search->owner_ns, UINT32_MAX);
    if (!next || !next->may_be_late)
        return NULL;
    for (int64_t from_ns = next->from_ns;
         next && next->from_ns == from_ns && count < MAX_LATE_CANDIDATES;
         next = jit_symbols_after(symbols, search->address, from_ns, next->order)) {
        /* A name for another range of the code does not compete, and replaces them. */
        count = count > 0 && candidates[0]->start != next->start ? 0 : count;
        candidates[count++] = next;
    }
    const struct jit_block *sampled = jit_history_block(&search->process->history, search->address,
                                                        search->time_ns, search->span);
    return choose_candidate(search, sampled, candidates, count);
}

static const struct jit_symbol *
search_lineage(struct search *search,
               const struct jit_symbol *(*find)(const struct search *, struct jit_symbols *))
{
    search->owner_ns = search->time_ns;
    for (search->owner = search->process; search->owner; search->owner = search->owner->parent) {
        jit_files_read(search->owner);
        for (enum jit_source source = 0; source < JIT_SOURCE_COUNT; source++) {
            const struct jit_symbol *symbol = find(search, &search->owner->symbols[source]);
            if (symbol)
                return symbol;
        }
        search->owner_ns = search->owner->image->header.start_ns;
    }
    return NULL;
}

const struct jit_symbol *jit_process_find(struct jit_process *process, uint64_t address,
                                          int64_t time_ns, struct jit_span *span)
{
    struct search search = { process, address, LESSER(time_ns, JIT_AT_THE_END - 1), span };
    const struct jit_symbol *symbol = search_lineage(&search, find_present);
    return symbol ? symbol : search_lineage(&search, find_late);
}

const struct jit_symbol *jit_process_inlined(const struct jit_process *process,
                                             const struct jit_symbol *symbol)
{
    for (; process && symbol->vtune_id; process = process->parent) {
        const uint64_t *newest = word_map_find(&process->inlined, symbol->vtune_id);
        if (newest)
            return (const struct jit_symbol *)*newest;
    }
    return NULL;
}

bool jit_process_has_names(const struct jit_process *process)
{
    bool has = false;
    for (; process; process = process->parent) {
        VECTOR_EACH(&process->files, file)
            has |= !file->is_left_behind;
        for (enum jit_source source = 0; source < JIT_SOURCE_COUNT; source++)
            has |= process->symbols[source].rows.count > 0;
    }
    return has;
}

void jit_process_free(struct jit_process *process)
{
    for (enum jit_source source = 0; source < JIT_SOURCE_COUNT; source++)
        jit_symbols_free(&process->symbols[source]);
    word_map_free(&process->by_key);
    word_map_free(&process->inlined);
    word_map_free(&process->inherited_ends);
    VECTOR_EACH(&process->files, file) {
        free(file->path);
        buffer_free(&file->contents);
    }
    VECTOR_FREE(&process->files);
    VECTOR_FREE(&process->map_growth);
    free(process);
}
