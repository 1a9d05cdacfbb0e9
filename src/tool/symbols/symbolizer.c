#include "tool/symbols/symbolizer.h"

#include "tool/model/builder.h"
#include "tool/symbols/function_rows.h"

enum { MOST_FRAMES = 256 };

struct symbolizer {
    struct profile *profile;
    VECTOR(struct binary *) binaries;
    struct hash_index by_path;
};

struct symbolizer *symbolizer_create(struct profile *profile)
{
    struct symbolizer *symbolizer = memory_allocate(1, sizeof *symbolizer);
    symbolizer->profile = profile;
    return symbolizer;
}

static void forget_profile(struct binary *binary)
{
    function_rows_free(binary->rows);
    word_map_free(&binary->frame_lists);
    arena_free(&binary->profile_arena);
    binary->rows = NULL;
    binary->profile = NULL;
    binary->module = 0;
    binary->has_warned = false;
}

static uint64_t hash_of_path(const struct binary_identity *identity)
{
    return hash_bytes(identity->path, strlen(identity->path));
}

void symbolizer_begin_profile(struct symbolizer *symbolizer, struct profile *profile)
{
    symbolizer->profile = profile;
    hash_index_free(&symbolizer->by_path);
    size_t kept = 0;
    for (size_t i = 0; i < symbolizer->binaries.count; i++) {
        struct binary *binary = symbolizer->binaries.items[i];
        bool was_used = binary->profile != NULL;
        forget_profile(binary);
        if (was_used) {
            hash_index_add(&symbolizer->by_path, hash_of_path(&binary->identity), kept);
            symbolizer->binaries.items[kept++] = binary;
        } else {
            binary_close(binary);
            free(binary);
        }
    }
    symbolizer->binaries.count = kept;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    VECTOR_EACH(&symbolizer->binaries, binary) {
        forget_profile(*binary);
        binary_close(*binary);
        free(*binary);
    }
    VECTOR_FREE(&symbolizer->binaries);
    hash_index_free(&symbolizer->by_path);
    free(symbolizer);
}

static bool is_same(const struct binary_identity *known, const struct binary_identity *wanted)
{
    if (strcmp(known->path, wanted->path) != 0 || strcmp(known->root, wanted->root) != 0 ||
        !build_id_equal((struct build_id){ known->build_id, known->build_id_size },
                        (struct build_id){ wanted->build_id, wanted->build_id_size }))
        return false;
    if (known->build_id_size)
        return true;
    if (known->image && wanted->image)
        return known->image_size == wanted->image_size &&
               memcmp(known->image, wanted->image, known->image_size) == 0;
    return known->size == wanted->size && known->modified_ns == wanted->modified_ns;
}

struct binary *symbolizer_binary(struct symbolizer *symbolizer,
                                 const struct binary_identity *identity)
{
    struct binary_identity own = *identity;
    own.path = own.path ? own.path : "";
    own.root = own.root ? own.root : "";
    uint64_t hash = hash_of_path(&own);
    struct hash_probe probe = hash_index_probe(&symbolizer->by_path, hash);
    for (uint32_t id; hash_index_next(&symbolizer->by_path, &probe, &id);) {
        struct binary *known = symbolizer->binaries.items[id];
        if (is_same(&known->identity, &own)) {
            known->profile = symbolizer->profile;
            return known;
        }
    }

    struct binary *binary = memory_allocate(1, sizeof *binary);
    own.path = arena_copy(&binary->arena, own.path, strlen(own.path));
    own.root = arena_copy(&binary->arena, own.root, strlen(own.root));
    if (own.held_path)
        own.held_path = arena_copy(&binary->arena, own.held_path, strlen(own.held_path));
    own.build_id =
        own.build_id_size ? arena_copy(&binary->arena, own.build_id, own.build_id_size) : NULL;
    own.image = own.image ? arena_copy(&binary->arena, own.image, own.image_size) : NULL;
    binary->profile = symbolizer->profile;
    binary->identity = own;
    hash_index_add(&symbolizer->by_path, hash, VECTOR_PUSH(&symbolizer->binaries, binary));
    return binary;
}

struct binary *symbolizer_binary_of_module(const struct symbolizer *symbolizer, module_id module)
{
    struct binary *found = NULL;
    VECTOR_EACH(&symbolizer->binaries, binary) {
        if (!module || (*binary)->module != module)
            continue;
        /* Two builds without build ids share a module, and their addresses cannot be told apart. */
        if (found)
            return NULL;
        found = *binary;
    }
    return found;
}

/* GCC splits a function in two and may inline one half back into the other. It records that as a
 * call from the function's own first line, which nobody wrote. */
static bool is_split_call(const struct profile *profile, const struct frame *caller,
                          const struct frame *callee)
{
    return caller->function == callee->function &&
           (caller->line == 0 ||
            caller->line == profile->functions.items[caller->function].first_line);
}

static struct debug_place place_of_call(const struct debug_scope *inlined)
{
    return (struct debug_place){ inlined->caller, inlined->call_file, inlined->call_line };
}

/* Fills `frames` from the inside out, without addresses, and returns their number. */
static size_t describe(struct binary *binary, uint64_t address, struct frame frames[MOST_FRAMES])
{
    struct profile *profile = binary->profile;
    struct piece piece = binary_piece(binary, address);
    struct debug_place place = { 0 };
    bool has_own_lines = true;
    function_id shared = function_rows_of_shared(binary, &piece, &has_own_lines);
    if (binary->debug && !piece.is_plt && has_own_lines)
        place = debug_info_find(binary->debug, address);
    /* DWARF describes one of the sharers, and what is inlined there may never have been called. */
    while (shared && place.scope && place.scope->caller)
        place = place_of_call(place.scope);

    size_t count = 0;
    for (;;) {
        struct debug_scope *scope = place.scope;
        bool is_inlined = scope && scope->caller;
        struct frame frame = {
            .function = is_inlined ? function_rows_of_inlined(binary, scope)
                        : shared   ? shared
                                   : function_rows_of_piece(binary, &piece, scope),
            .file = place.file ? builder_string(profile, place.file) : 0,
            .line = place.line,
            .category = binary->identity.is_executable ? CATEGORY_NATIVE : CATEGORY_LIBRARY,
            .is_inlined = is_inlined,
        };
        if (count > 0 && is_split_call(profile, &frame, &frames[count - 1]))
            frames[count - 1].is_inlined = is_inlined;
        else if (!is_inlined || (frame.function && count < MOST_FRAMES - 1))
            frames[count++] = frame;
        if (!is_inlined)
            return count;
        place = place_of_call(scope);
    }
}

struct frame_list symbolizer_resolve(struct binary *binary, uint64_t address)
{
    uint64_t *known = word_map_at(&binary->frame_lists, address);
    if (*known)
        return *(const struct frame_list *)(uintptr_t)*known;
    binary_open(binary);
    struct frame frames[MOST_FRAMES];
    size_t count = describe(binary, address, frames);
    frame_id *items = arena_allocate(&binary->profile_arena, count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        frames[count - 1 - i].address = address;
        items[i] = builder_frame(binary->profile, frames[count - 1 - i]);
    }
    struct frame_list list = { items, count };
    *known = (uintptr_t)arena_copy(&binary->profile_arena, &list, sizeof list);
    return list;
}

stack_id symbolizer_code_stack(struct binary *binary, uint64_t address)
{
    struct frame frames[MOST_FRAMES];
    stack_id stack = 0;
    for (size_t count = describe(binary, address, frames); count-- > 0;)
        stack =
            builder_stack(binary->profile, stack, builder_frame(binary->profile, frames[count]));
    return stack;
}

bool symbolizer_address_of_offset(struct binary *binary, uint64_t file_offset, uint64_t *address)
{
    binary_open(binary);
    return binary->file && elf_file_address_of_offset(binary->file, file_offset, address);
}

bool symbolizer_address_of_symbol(struct binary *binary, const char *name, uint64_t *address)
{
    binary_open(binary);
    const struct symbol *symbol = symbol_table_named(&binary->symbols, name, NULL);
    if (symbol)
        *address = symbol->address;
    return symbol != NULL;
}
