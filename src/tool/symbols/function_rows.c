#include "tool/symbols/function_rows.h"

#include <inttypes.h>

#include "tool/model/builder.h"
#include "tool/symbols/debug_names.h"
#include "tool/symbols/demangle.h"
#include "tool/symbols/overloads.h"
#include "tool/symbols/shared_code.h"
#include "tool/util/file.h"

/* The first function that was seen under a name without parameters. */
struct namesake {
    function_id function;
    const char *full_name;
};

struct function_rows {
    struct word_map by_start; /* of pieces that DWARF does not describe */
    struct word_map shared;   /* by start: the row and the sharing, as a pair */
    struct word_map by_scope;
    struct word_map by_declaration; /* of inlined functions */
    struct word_map by_full_name;   /* these two by a hash that includes the file */
    struct word_map by_short_name;  /* to a struct namesake */
    struct overloads overloads;
};

/* A function that is about to get its row. */
struct candidate {
    struct buffer name;
    size_t short_length; /* of the name before its parameters */
    const char *symbol;
    const char *file;
    uint32_t line;
    uint8_t flags;
};

static struct function_rows *rows_of(struct binary *binary)
{
    if (!binary->rows)
        binary->rows = memory_allocate(1, sizeof *binary->rows);
    return binary->rows;
}

void function_rows_free(struct function_rows *rows)
{
    if (!rows)
        return;
    word_map_free(&rows->by_start);
    word_map_free(&rows->by_scope);
    word_map_free(&rows->shared);
    word_map_free(&rows->by_declaration);
    word_map_free(&rows->by_full_name);
    word_map_free(&rows->by_short_name);
    overloads_free(&rows->overloads);
    free(rows);
}

static size_t add_readable(const struct binary *binary, const char *symbol, struct buffer *name)
{
    /* In Go, main.cold is the function "cold" of the package "main". */
    if (binary->is_go && !strstr(symbol, ".abi0") && !strchr(symbol, '%') &&
        !demangle_is_mangled(symbol)) {
        buffer_add_string(name, symbol);
        return strlen(symbol);
    }
    return demangle(symbol, name);
}

static void name_symbol(const struct binary *binary, const char *symbol, struct buffer *name)
{
    size_t start = name->size;
    size_t length = add_readable(binary, symbol, name);
    buffer_resize(name, start + length);
}

/* Inside libc, malloc is __libc_malloc, and its pieces and inlined copies go by that name. */
static const char *public_alias(struct binary *binary, const char *name)
{
    if (*name != '_' || demangle_is_mangled(name))
        return name;
    const char *stem = arena_copy(&binary->profile_arena, name, demangle_stem_length(name));
    bool is_ambiguous;
    const struct symbol *own = symbol_table_named(&binary->symbols, stem, &is_ambiguous);
    if (own && !is_ambiguous)
        stem = symbol_table_preceding(&binary->symbols, own->address)->name;
    return stem + (strncmp(stem, "__GI_", 5) == 0 ? 5 : 0);
}

static const char *symbol_of_piece(struct binary *binary, const struct piece *piece)
{
    const char *name = piece->symbol->name;
    bool is_private = strchr(name, '.') || strncmp(name, "__GI_", 5) == 0;
    return is_private ? public_alias(binary, name) : name;
}

static void name_piece(struct binary *binary, const struct piece *piece, struct buffer *name)
{
    if (piece->plt_callee) {
        name_symbol(binary, piece->plt_callee, name);
        buffer_add_string(name, "@plt");
    } else if (piece->symbol) {
        name_symbol(binary, symbol_of_piece(binary, piece), name);
    } else {
        buffer_format(name, "%s+0x%" PRIx64, file_base_name(binary->identity.path), piece->start);
    }
}

static function_id add_row(struct binary *binary, const struct candidate *candidate, size_t length)
{
    struct profile *profile = binary->profile;
    const char *symbol = demangle_is_mangled(candidate->symbol) ? candidate->symbol : "";
    struct function function = {
        .name = builder_bytes(profile, candidate->name.bytes, length),
        .symbol = builder_bytes(profile, symbol, demangle_stem_length(symbol)),
        .module = binary_module(binary),
        .file = candidate->file ? builder_string(profile, candidate->file) : 0,
        .first_line = candidate->line,
        .kind = FUNCTION_NATIVE,
        .flags = candidate->flags,
    };
    return builder_function(profile, function);
}

/* The symbol table tells of most overloads, whichever of them were sampled. One that exists only
 * inlined shows when it turns up: the row that had the short name then gets its parameters. */
static function_id add_row_among_overloads(struct binary *binary, const struct candidate *candidate)
{
    struct function_rows *rows = rows_of(binary);
    const struct buffer *name = &candidate->name;
    uint64_t file = candidate->file ? hash_bytes(candidate->file, strlen(candidate->file)) : 0;
    uint64_t *row =
        word_map_at(&rows->by_full_name, hash_combine(file, hash_bytes(name->bytes, name->size)));
    if (*row)
        return *row;
    uint64_t *first = word_map_at(
        &rows->by_short_name, hash_combine(file, hash_bytes(name->bytes, candidate->short_length)));
    if (*first) {
        const struct namesake *namesake = (const struct namesake *)(uintptr_t)*first;
        string_id full_name = builder_string(binary->profile, namesake->full_name);
        binary->profile->functions.items[namesake->function].name = full_name;
        return *row = add_row(binary, candidate, name->size);
    }
    bool is_overloaded = demangle_is_mangled(candidate->symbol) &&
                         overloads_exist(&rows->overloads, &binary->symbols, candidate->symbol);
    *row = add_row(binary, candidate, is_overloaded ? name->size : candidate->short_length);
    struct namesake namesake = { *row,
                                 arena_copy(&binary->profile_arena, name->bytes, name->size) };
    *first = (uintptr_t)arena_copy(&binary->profile_arena, &namesake, sizeof namesake);
    return *row;
}

static function_id finish(struct binary *binary, struct candidate *candidate)
{
    function_id function = candidate->short_length < candidate->name.size
                               ? add_row_among_overloads(binary, candidate)
                               : add_row(binary, candidate, candidate->name.size);
    buffer_free(&candidate->name);
    return function;
}

static void name_from_scopes(struct binary *binary, const struct debug_function *described,
                             struct candidate *candidate)
{
    struct buffer qualified = { 0 };
    debug_names_qualify(binary->debug, described, &qualified);
    demangle_tidy_cxx(buffer_string(&qualified), &candidate->name);
    buffer_free(&qualified);
    candidate->short_length = candidate->name.size;
    debug_names_parameters(binary->debug, described, &candidate->name);
}

/* A method that is only ever inlined has lost its type, and "new" alone says too little. */
static void name_crystal_method(struct binary *binary, const struct debug_function *described,
                                struct candidate *candidate)
{
    uint64_t address = debug_info_out_of_line(binary->debug, &described->declaration);
    const struct symbol *symbol = address ? symbol_table_covering(&binary->symbols, address) : NULL;
    if (symbol) {
        candidate->symbol = symbol->name;
        return;
    }
    if (described->file)
        buffer_format(&candidate->name, "%s:", file_base_name(described->file));
    buffer_add_string(&candidate->name, described->name);
    candidate->short_length = candidate->name.size;
}

/* Inlined copies have no symbol, so DWARF's name goes first wherever the two might differ. `symbol`
 * is that of the code, or NULL. Returns 0 when neither has a name. */
static function_id add_described(struct binary *binary, struct debug_function *described,
                                 const char *symbol)
{
    debug_names_place_lambda(binary->debug, described);
    struct candidate candidate = { .symbol = symbol,
                                   .file = described->file,
                                   .line = described->line };
    const char *name = described->linkage_name ? described->linkage_name : described->name;
    if (demangle_is_mangled(described->linkage_name) && described->language != LANGUAGE_CRYSTAL)
        candidate.symbol = described->linkage_name;
    else if (described->name && described->language == LANGUAGE_SCOPED &&
             (symbol ? demangle_is_mangled(symbol) : !described->linkage_name))
        name_from_scopes(binary, described, &candidate);
    else if (described->name && described->language == LANGUAGE_CRYSTAL && !symbol)
        name_crystal_method(binary, described, &candidate);
    else if (name && (!symbol || binary->is_go))
        candidate.symbol = public_alias(binary, name);
    if (!candidate.name.size && !candidate.symbol)
        return 0;
    if (!candidate.name.size)
        candidate.short_length = add_readable(binary, candidate.symbol, &candidate.name);
    return finish(binary, &candidate);
}

static function_id add_undescribed(struct binary *binary, const struct piece *piece)
{
    struct candidate candidate = { 0 };
    if (piece->symbol) {
        candidate.symbol = symbol_of_piece(binary, piece);
        candidate.short_length = add_readable(binary, candidate.symbol, &candidate.name);
        /* Static functions of one name are told apart by their units. */
        bool is_ambiguous = false;
        if (piece->symbol->unit && !demangle_is_mangled(candidate.symbol))
            symbol_table_named(&binary->symbols, buffer_string(&candidate.name), &is_ambiguous);
        candidate.file = is_ambiguous ? piece->symbol->unit : NULL;
    } else {
        name_piece(binary, piece, &candidate.name);
        candidate.short_length = candidate.name.size;
        candidate.flags = piece->plt_callee ? 0 : FUNCTION_UNNAMED;
    }
    return finish(binary, &candidate);
}

function_id function_rows_of_piece(struct binary *binary, const struct piece *piece,
                                   struct debug_scope *scope)
{
    uint64_t *known = scope ? word_map_at(&rows_of(binary)->by_scope, (uintptr_t)scope) : NULL;
    if (known && !*known) {
        struct debug_function described = debug_info_describe(binary->debug, scope->entry);
        *known = add_described(binary, &described,
                               piece->symbol ? symbol_of_piece(binary, piece) : NULL);
    }
    if (known && *known)
        return *known;
    uint64_t *row = word_map_at(&rows_of(binary)->by_start, piece->start);
    if (!*row)
        *row = add_undescribed(binary, piece);
    return *row;
}

function_id function_rows_of_shared(struct binary *binary, const struct piece *piece,
                                    bool *has_own_lines)
{
    if (!piece->symbol || binary->is_go)
        return 0;
    uint64_t *known = word_map_at(&rows_of(binary)->shared, piece->start);
    if (!*known) {
        struct candidate candidate = { 0 };
        enum code_sharing sharing = shared_code_name(&binary->symbols, piece->symbol,
                                                     binary->linker_can_fold, &candidate.name);
        candidate.short_length = candidate.name.size;
        uint64_t row = sharing == CODE_OF_ONE_FUNCTION ? 0 : finish(binary, &candidate);
        *known = row << 32 | (sharing + 1);
    }
    *has_own_lines = (uint32_t)*known - 1 != CODE_OF_SEVERAL_FUNCTIONS;
    return (function_id)(*known >> 32);
}

function_id function_rows_of_inlined(struct binary *binary, struct debug_scope *scope)
{
    uint64_t *known = word_map_at(&rows_of(binary)->by_scope, (uintptr_t)scope);
    if (*known)
        return *known;
    struct debug_function described = debug_info_describe(binary->debug, scope->entry);
    uint64_t *row =
        word_map_at(&rows_of(binary)->by_declaration, (uintptr_t)described.declaration.addr);
    if (!*row)
        *row = add_described(binary, &described, NULL);
    return *known = *row;
}

bool function_rows_name_address(struct binary *binary, uint64_t address, struct buffer *name)
{
    struct piece piece = binary_piece(binary, address);
    if (piece.start == piece.end) {
        const char *pointee = plt_slot_name(&binary->plt, address);
        if (pointee) {
            name_symbol(binary, pointee, name);
            buffer_add_string(name, "@got");
        }
        return pointee != NULL;
    }
    name_piece(binary, &piece, name);
    if (piece.symbol && strstr(piece.symbol->name, ".cold") && !binary->is_go)
        buffer_add_string(name, ".cold");
    if (address != piece.start)
        buffer_format(name, "+0x%" PRIx64, address - piece.start);
    return true;
}
