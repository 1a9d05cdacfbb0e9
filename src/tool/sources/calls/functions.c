#include "tool/sources/calls/functions.h"

#include <ctype.h>

#include "common/unwind/machine.h"
#include "tool/model/builder.h"
#include "tool/symbols/chosen_functions.h"
#include "tool/symbols/demangle.h"
#include "tool/util/file.h"

#define LOADER_HOOK "_dl_debug_state"

enum { MOST_NAMES_LISTED = 8 };

/* The better a function's rank, the likelier that it is the one meant. */
enum rank { RANK_NONE, RANK_PRIVATE, RANK_EXPORTED, RANK_PROGRAM };

typedef VECTOR(struct symbol) symbol_list;

/* What one file has for one name: a function and the compiler's clones of it, or trouble. */
struct match {
    enum rank rank;
    symbol_list symbols;
    const char *trouble;
};

struct search {
    struct match matches[MOST_BREAKPOINTS];
    uint64_t loader_hook;
};

static const char *keep(struct call_functions *functions, char *text)
{
    const char *kept = arena_copy(&functions->arena, text, strlen(text));
    free(text);
    return kept;
}

/* The bytes before the first of `stops` that is outside all brackets. "::" stops nothing. */
static size_t span_outside_brackets(const char *text, const char *stops)
{
    size_t size = 0;
    for (int depth = 0; text[size]; size++) {
        bool is_operator = size >= strlen("operator") &&
                           strncmp(text + size - strlen("operator"), "operator", 8) == 0;
        if (is_operator)
            size += strspn(text + size, "<>=-");
        if (!text[size] || (depth == 0 && strchr(stops, text[size]) && text[size + 1] != ':'))
            break;
        depth += (strchr("(<[", text[size]) != NULL) - (strchr(")>]", text[size]) != NULL);
        size += text[size] == ':' && text[size + 1] == ':';
    }
    return size;
}

static bool is_letter(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* The last word before any arguments. An operator's symbol has none. */
static const char *identifier_of(struct arena *arena, const char *name)
{
    size_t end = strncmp(name, "_Z", 2) == 0 ? strlen(name) : strcspn(name + 1, "(<[") + 1;
    while (end > 0 && !is_letter(name[end - 1]))
        end--;
    size_t start = end;
    while (start > 0 && is_letter(name[start - 1]))
        start--;
    return strstr(name, "operator") ? "" : arena_copy(arena, name + start, end - start);
}

bool call_functions_parse(struct call_functions *functions, const char *list, struct error *error)
{
    struct arena *arena = &functions->arena;
    for (const char *next = list;; next++) {
        if (strncmp(next, CALL_PREFIX, strlen(CALL_PREFIX)) == 0 &&
            next[strlen(CALL_PREFIX)] != ':')
            next += strlen(CALL_PREFIX);
        size_t size = span_outside_brackets(next, ",");
        const char *text = arena_copy(arena, next, size);
        size_t place_size = span_outside_brackets(text, ":");
        struct named_function function = { text, .name = text };
        if (text[place_size]) {
            function.place = arena_copy(arena, text, place_size);
            function.name = text + place_size + 1;
        }
        if (!*function.name)
            return error_set_usage(error, "-e call: needs a function's name, as in -e call:malloc");
        function.identifier = identifier_of(arena, function.name);
        if (VECTOR_PUSH(&functions->named, function) == MOST_BREAKPOINTS)
            return error_set_usage(error,
                                   "-e call: takes up to %d functions, since the processor has as "
                                   "many breakpoints; to count every function, use -m instructions",
                                   MOST_BREAKPOINTS);
        next += size;
        if (!*next)
            break;
    }
    functions->unused_profile = builder_create();
    functions->symbolizer = symbolizer_create(functions->unused_profile);
    return true;
}

void call_functions_free(struct call_functions *functions)
{
    VECTOR_EACH(&functions->named, function) {
        VECTOR_FREE(&function->similar);
        VECTOR_FREE(&function->binaries);
    }
    VECTOR_EACH(&functions->searches.entries, entry) {
        struct search *search = (struct search *)(uintptr_t)entry->value;
        for (size_t i = 0; i < MOST_BREAKPOINTS; i++)
            VECTOR_FREE(&search->matches[i].symbols);
    }
    VECTOR_FREE(&functions->named);
    word_map_free(&functions->searches);
    word_map_free(&functions->binaries);
    symbolizer_free(functions->symbolizer);
    profile_free(functions->unused_profile);
    arena_free(&functions->arena);
}

static void add_similar(struct call_functions *functions, struct named_function *function,
                        const char *name, size_t size)
{
    VECTOR_EACH(&function->similar, known) {
        if (strlen(*known) == size && strncmp(*known, name, size) == 0)
            return;
    }
    if (function->similar.count < MOST_NAMES_LISTED)
        VECTOR_PUSH(&function->similar, arena_copy(&functions->arena, name, size));
}

/* A piece that the compiler split off is reached from the function, and not from its callers. */
static bool is_piece(const char *symbol)
{
    const char *suffixes = symbol + demangle_stem_length(symbol);
    return strstr(suffixes, ".cold") || strstr(suffixes, ".part.") || strstr(suffixes, ".__part");
}

static bool has_name(struct call_functions *functions, struct named_function *function,
                     const struct symbol *symbol, struct buffer *readable)
{
    if (strcmp(symbol->name, function->name) == 0)
        return true;
    if (!strcasestr(symbol->name, function->identifier) || is_piece(symbol->name))
        return false;
    buffer_resize(readable, 0);
    size_t short_size = demangle(symbol->name, readable);
    size_t size = strlen(function->name);
    if ((size == short_size || size == readable->size) &&
        strncmp(readable->bytes, function->name, size) == 0)
        return true;
    if (*function->identifier)
        add_similar(functions, function, readable->bytes, short_size);
    return false;
}

/* libc stands for libc.so.6. */
static bool is_file_named(const char *path, const char *place)
{
    const char *name = file_base_name(path);
    size_t size = strlen(place);
    return strcmp(path, place) == 0 ||
           (strncmp(name, place, size) == 0 && (!name[size] || strchr(".-", name[size])));
}

/* The one source file that the symbol is private to, or "". */
static const char *unit_of(struct binary *binary, const struct symbol *symbol)
{
    if (symbol->unit || !binary->debug)
        return symbol->unit ? symbol->unit : "";
    const char *path = debug_info_find(binary->debug, symbol->address).file;
    return path ? file_base_name(path) : "";
}

static bool is_in_place(struct binary *binary, const struct symbol *symbol, const char *place)
{
    return !place || is_file_named(binary->identity.path, place) ||
           strcmp(unit_of(binary, symbol), file_base_name(place)) == 0;
}

/* The symbol of an indirect function is that of the code which picks it. False if the choice is
 * not known. */
static bool follow_choice(const struct binary *binary, struct symbol *symbol)
{
    struct symbol_table table = { 0 };
    VECTOR_PUSH(&table.symbols, *symbol);
    chosen_functions_add(binary->file, &table);
    *symbol = table.symbols.items[table.symbols.count - 1];
    symbol_table_free(&table);
    return !symbol->is_chooser;
}

static void add_symbol(symbol_list *symbols, struct symbol symbol)
{
    VECTOR_EACH(symbols, known) {
        if (known->address == symbol.address) {
            known->is_local &= symbol.is_local;
            return;
        }
    }
    VECTOR_PUSH(symbols, symbol);
}

static const char *describe(struct binary *binary, const struct symbol *symbol, bool with_unit,
                            struct buffer *text)
{
    buffer_resize(text, 0);
    if (with_unit && *unit_of(binary, symbol))
        buffer_format(text, "%s:", unit_of(binary, symbol));
    demangle(symbol->name, text);
    return buffer_string(text);
}

/* NULL if the symbols are all of one function. */
static char *explain_ambiguity(const struct named_function *function, struct binary *binary,
                               const symbol_list *symbols)
{
    struct buffer first = { 0 };
    struct buffer other = { 0 };
    struct buffer list = { 0 };
    bool are_overloads = false;
    VECTOR_EACH(symbols, symbol)
        are_overloads |= strcmp(describe(binary, symbols->items, false, &first),
                                describe(binary, symbol, false, &other)) != 0;
    size_t count = 0;
    VECTOR_EACH(symbols, symbol) {
        char *line = memory_format("\n  -e '" CALL_PREFIX "%s'",
                                   describe(binary, symbol, !are_overloads, &other));
        if (!strstr(buffer_string(&list), line) && count++ < MOST_NAMES_LISTED)
            buffer_add_string(&list, line);
        free(line);
    }
    char *text = count < 2 ? NULL
                           : memory_format("%s is ambiguous: %s has several such functions; choose "
                                           "one:%s",
                                           function->text, file_base_name(binary->identity.path),
                                           list.bytes);
    buffer_free(&first);
    buffer_free(&other);
    buffer_free(&list);
    return text;
}

static struct match find_match(struct call_functions *functions, struct named_function *function,
                               struct binary *binary, bool is_loader)
{
    struct match match = { 0 };
    struct buffer readable = { 0 };
    VECTOR_EACH(&binary->symbols.symbols, listed) {
        struct symbol symbol = *listed;
        /* The loader has private copies of some of libc's functions. */
        if (!symbol.is_code || symbol.is_obsolete ||
            (is_loader && symbol.is_local && !function->place) ||
            !has_name(functions, function, &symbol, &readable) ||
            !is_in_place(binary, &symbol, function->place))
            continue;
        if (symbol.is_chooser && !follow_choice(binary, &symbol))
            match.trouble = keep(
                functions,
                memory_format("%s in %s is picked at run time among several functions; name the "
                              "one that chiri record shows, such as __%s_avx2",
                              function->text, binary->identity.path, function->name));
        add_symbol(&match.symbols, symbol);
        match.rank = GREATER(match.rank, symbol.is_local ? RANK_PRIVATE : RANK_EXPORTED);
    }
    buffer_free(&readable);
    char *ambiguity = explain_ambiguity(function, binary, &match.symbols);
    if (ambiguity)
        match.trouble = keep(functions, ambiguity);
    return match;
}

static const struct search *search_binary(struct call_functions *functions, struct binary *binary)
{
    uint64_t *known = word_map_at(&functions->searches, (uintptr_t)binary);
    if (*known)
        return (const struct search *)(uintptr_t)*known;
    struct search *search = arena_allocate(&functions->arena, sizeof *search);
    *known = (uintptr_t)search;
    binary_open(binary);
    if (!binary->file)
        return search;
    VECTOR_EACH(&binary->symbols.symbols, symbol) {
        if (symbol->is_code && strcmp(symbol->name, LOADER_HOOK) == 0)
            search->loader_hook = symbol->address;
    }
    bool is_loader = search->loader_hook && is_file_named(binary->identity.path, "ld-linux");
    for (size_t i = 0; i < functions->named.count; i++)
        search->matches[i] = find_match(functions, &functions->named.items[i], binary, is_loader);
    return search;
}

static struct binary *binary_of(struct call_functions *functions, const char *path, int root,
                                const struct elf_file *elf)
{
    char *held = memory_format("/proc/self/fd/%d", elf->descriptor);
    char *root_path = root >= 0 ? memory_format("/proc/self/fd/%d", root) : NULL;
    struct binary_identity identity = {
        .path = path,
        .root = root_path,
        .build_id = elf->build_id.bytes,
        .build_id_size = elf->build_id.size,
        .size = (int64_t)cursor_left(&elf->contents),
        .modified_ns = elf->modified_ns,

        .held_path = held,
    };
    struct binary *binary = symbolizer_binary(functions->symbolizer, &identity);
    free(held);
    free(root_path);
    return binary;
}

static char *explain_shortage(const struct named_function *function, size_t needed)
{
    return memory_format("%s needs %zu breakpoints, for its copies and the compiler's clones of "
                         "it, and the processor has %d in all; count fewer functions at once, or "
                         "name one symbol or LIBRARY:NAME",
                         function->text, needed, MOST_BREAKPOINTS);
}

bool call_functions_check_program(struct call_functions *functions, const char *path,
                                  struct error *error)
{
    struct elf_file *elf = elf_file_open(path);
    if (!elf)
        return true;
    char *real_path = realpath(path, NULL);
    const struct search *search =
        search_binary(functions, binary_of(functions, real_path ? real_path : path, -1, elf));
    free(real_path);
    elf_file_close(elf);
    size_t count = 0;
    for (size_t i = 0; i < functions->named.count; i++) {
        const struct match *match = &search->matches[i];
        count += match->symbols.count;
        if (match->trouble)
            return error_set_usage(error, "%s", match->trouble);
        if (count > MOST_BREAKPOINTS)
            return error_set_usage(error, "%s",
                                   keep(functions, explain_shortage(&functions->named.items[i],
                                                                    match->symbols.count)));
    }
    return true;
}

static bool jumps_to_own_start(const struct binary *binary, const struct symbol *symbol)
{
    struct cursor code = elf_file_bytes_at(binary->file, symbol->address);
    struct machine_instruction instruction;
    for (uint64_t offset = 0; offset < symbol->size && cursor_left(&code) > 0;
         offset += instruction.size) {
        machine_decode(cursor_over(code.next, cursor_left(&code)), &instruction);
        if (instruction.size == 0 || !cursor_bytes(&code, instruction.size))
            break;
        if ((instruction.flow == FLOW_BRANCH || instruction.flow == FLOW_JUMP) &&
            offset + (uint64_t)instruction.target == 0)
            return true;
    }
    return false;
}

static void note_binary(struct named_function *function, struct binary *binary,
                        const symbol_list *found)
{
    if (found && !function->was_found)
        function->binaries.count = 0;
    function->was_found |= found != NULL;
    VECTOR_EACH(&function->binaries, known) {
        if (*known == binary)
            return;
    }
    if (found || !function->was_found)
        VECTOR_PUSH(&function->binaries, binary);
    for (size_t i = 0; found && i < found->count; i++)
        function->is_looping |= jumps_to_own_start(binary, &found->items[i]);
}

/* One of a process's mappings of a file's code. */
struct loaded_code {
    const struct mapping *mapping;
    struct binary *binary;
    const struct search *search;
    bool is_program;
};

typedef VECTOR(struct loaded_code) code_list;

/* 0 when this mapping does not hold it. */
static uint64_t loaded_address(const struct mapping *mapping, uint64_t file_address)
{
    uint64_t address = file_address + mapping_bias(mapping);
    return file_address && address >= mapping->start && address < mapping->end ? address : 0;
}

static enum rank rank_in(const struct loaded_code *code, size_t index)
{
    enum rank rank = code->search->matches[index].rank;
    return rank && code->is_program ? RANK_PROGRAM : rank;
}

static bool has_entry(const struct call_entries *entries, uint64_t address)
{
    for (size_t i = 0; i < LESSER(entries->count, MOST_BREAKPOINTS); i++) {
        if (entries->items[i].address == address)
            return true;
    }
    return false;
}

static void add_entries(struct call_functions *functions, size_t index, const code_list *codes,
                        struct call_entries *entries)
{
    struct named_function *function = &functions->named.items[index];
    enum rank best = RANK_PRIVATE;
    VECTOR_EACH(codes, code)
        best = GREATER(best, rank_in(code, index));
    size_t before = entries->count;
    VECTOR_EACH(codes, code) {
        const struct match *match = &code->search->matches[index];
        bool has_it = rank_in(code, index) == best;
        if (has_it && match->trouble) {
            function->trouble = match->trouble;
            continue;
        }
        if (has_it || code->is_program)
            note_binary(function, code->binary, has_it ? &match->symbols : NULL);
        for (size_t i = 0; has_it && i < match->symbols.count; i++) {
            uint64_t file_address = match->symbols.items[i].address;
            uint64_t address = loaded_address(code->mapping, file_address);
            if (address && !has_entry(entries, address) && entries->count++ < MOST_BREAKPOINTS)
                entries->items[entries->count - 1] =
                    (struct call_entry){ address, code->mapping->file, file_address };
        }
    }
    if (entries->count > MOST_BREAKPOINTS && !function->trouble)
        function->trouble = keep(functions, explain_shortage(function, entries->count - before));
    entries->count = LESSER(entries->count, MOST_BREAKPOINTS);
}

struct call_entries call_functions_find(struct call_functions *functions,
                                        const struct address_space *space,
                                        const struct mapped_file *program)
{
    struct call_entries entries = { 0 };
    code_list codes = { 0 };
    VECTOR_EACH(&space->mappings, mapping) {
        const struct mapped_file *file = mapping->file;
        /* The vDSO's functions are called through libc's of the same names. */
        if (!file || !file->elf || !file->elf->path)
            continue;
        uint64_t *known = word_map_at(&functions->binaries, file->number);
        if (!*known)
            *known = (uintptr_t)binary_of(functions, file->path, file->root, file->elf);
        struct binary *binary = (struct binary *)(uintptr_t)*known;
        const struct search *search = search_binary(functions, binary);
        VECTOR_PUSH(&codes, (struct loaded_code){ mapping, binary, search, file == program });
        if (!entries.loader_hook)
            entries.loader_hook = loaded_address(mapping, search->loader_hook);
    }
    for (size_t i = 0; i < functions->named.count; i++)
        add_entries(functions, i, &codes, &entries);
    VECTOR_FREE(&codes);
    return entries;
}
