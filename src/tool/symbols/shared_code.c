#include "tool/symbols/shared_code.h"

#include "tool/symbols/demangle.h"

enum { MOST_NAMED = 3, LONGEST_ALIAS_PREFIX = 3 };

struct sharer {
    struct buffer name;
    size_t short_length; /* without the parameters */
};

typedef VECTOR(struct sharer) sharer_list;

bool shared_code_linker_can_fold(const struct elf_file *file)
{
    static const char *const linkers[] = { "LLD ", "mold ", "Linker: " };
    struct elf_section section;
    if (elf_file_section_named(file, ".note.gnu.gold-version", &section))
        return true;
    if (!elf_file_section_named(file, ".comment", &section))
        return false;
    struct cursor comment = elf_file_section_bytes(file, &section);
    for (size_t i = 0; !comment.failed && i < COUNT_OF(linkers); i++) {
        if (memmem(comment.next, cursor_left(&comment), linkers[i], strlen(linkers[i])))
            return true;
    }
    return false;
}

static bool starts_with(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

/* Allocators and the C library give their functions many names on purpose. */
static bool is_known_for_aliases(const char *name)
{
    static const char *const prefixes[] = { "__", "_IO_", "_Znw", "_Zna", "_Zdl", "_Zda" };
    static const char *const names[] = { "malloc",   "calloc", "realloc", "free",
                                         "memalign", "memcpy", "memcmp",  "strchr" };
    bool is_known = false;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        is_known |= starts_with(name, prefixes[i]);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        is_known |= strcmp(name, names[i]) == 0;
    return is_known;
}

/* As "_exit" is to "exit", or "je_valloc" to "valloc". */
static bool is_prefixed(const char *name, const char *best)
{
    size_t prefix = strlen(name) - strlen(best);
    return prefix > 0 && prefix <= LONGEST_ALIAS_PREFIX && name[prefix - 1] == '_' &&
           strcmp(name + prefix, best) == 0;
}

static bool is_alias(const struct symbol *symbol, const struct symbol *best)
{
    return symbol->size != best->size || symbol->is_obsolete ||
           (symbol->is_weak && !demangle_is_mangled(symbol->name)) ||
           is_prefixed(symbol->name, best->name);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(buffer_string(&((const struct sharer *)left)->name),
                  buffer_string(&((const struct sharer *)right)->name));
}

/* Sorted. A constructor's variants have one name, and count once. */
static sharer_list distinct_functions(const struct symbol *first, const struct symbol *end)
{
    sharer_list sharers = { 0 };
    for (const struct symbol *symbol = first; symbol < end; symbol++) {
        if (is_alias(symbol, first))
            continue;
        struct sharer sharer = { 0 };
        sharer.short_length = demangle(symbol->name, &sharer.name);
        VECTOR_PUSH(&sharers, sharer);
    }
    VECTOR_SORT(&sharers, by_name);
    size_t count = 0;
    VECTOR_EACH(&sharers, sharer) {
        if (count > 0 && by_name(sharer, &sharers.items[count - 1]) == 0)
            buffer_free(&sharer->name);
        else
            sharers.items[count++] = *sharer;
    }
    sharers.count = count;
    return sharers;
}

static uint64_t hash_without_template_arguments(const struct sharer *sharer)
{
    uint64_t hash = 0;
    int depth = 0;
    for (size_t i = 0; i < sharer->short_length; i++) {
        char character = sharer->name.bytes[i];
        depth += character == '<' && i > 0;
        hash = depth <= 0 ? hash_combine(hash, (uint8_t)character) : hash;
        depth -= character == '>';
    }
    return hash;
}

static bool are_overloads(const struct sharer *left, const struct sharer *right)
{
    return left->short_length == right->short_length &&
           memcmp(left->name.bytes, right->name.bytes, left->short_length) == 0;
}

static enum code_sharing describe(const sharer_list *sharers, struct buffer *name)
{
    const struct sharer *items = sharers->items;
    bool has_overloads = false;
    bool is_one_template = true;
    for (size_t i = 1; i < sharers->count; i++) {
        has_overloads |= are_overloads(&items[i - 1], &items[i]);
        is_one_template &=
            hash_without_template_arguments(&items[i]) == hash_without_template_arguments(items);
    }
    for (size_t i = 0; i < LESSER(sharers->count, MOST_NAMED); i++) {
        buffer_add_string(name, i ? " or " : "");
        buffer_add(name, items[i].name.bytes,
                   has_overloads ? items[i].name.size : items[i].short_length);
    }
    if (sharers->count > MOST_NAMED)
        buffer_format(name, " or %zu more", sharers->count - MOST_NAMED);
    buffer_add_string(name, " (shared code)");
    return is_one_template && !has_overloads ? CODE_OF_ONE_TEMPLATE : CODE_OF_SEVERAL_FUNCTIONS;
}

enum code_sharing shared_code_name(const struct symbol_table *table, const struct symbol *first,
                                   bool linker_can_fold, struct buffer *name)
{
    const struct symbol *last = &table->symbols.items[table->symbols.count - 1];
    const struct symbol *end = first;
    bool may_be_folded = linker_can_fold;
    for (; end <= last && end->address == first->address; end++) {
        if (is_known_for_aliases(end->name))
            return CODE_OF_ONE_FUNCTION;
        may_be_folded |= !is_alias(end, first) &&
                         (end->unit || demangle_is_mangled(end->name) || first->is_local);
    }
    if (!may_be_folded || end - first < 2 || !first->is_code || !first->size)
        return CODE_OF_ONE_FUNCTION;
    sharer_list sharers = distinct_functions(first, end);
    enum code_sharing sharing = sharers.count > 1 ? describe(&sharers, name) : CODE_OF_ONE_FUNCTION;
    VECTOR_EACH(&sharers, sharer)
        buffer_free(&sharer->name);
    VECTOR_FREE(&sharers);
    return sharing;
}
