/* Mangled names end with their parameters, so overloads are neighbours once they are sorted, and
 * only those neighbours have to be demangled. */
#include "tool/symbols/overloads.h"

#include "tool/symbols/demangle.h"

/* One function may have this many symbols: constructors come in variants, each with pieces. */
enum { MOST_TWINS = 16 };

/* A method's "const" comes before its name. */
static const char *sort_key(const char *symbol)
{
    return strncmp(symbol, "_ZN", 3) == 0 ? symbol + 3 + (symbol[3] == 'K') : symbol;
}

static int by_key(const void *left, const void *right)
{
    return strcmp(((const struct sorted_symbol *)left)->key,
                  ((const struct sorted_symbol *)right)->key);
}

static void sort_symbols(struct overloads *overloads, const struct symbol_table *table)
{
    VECTOR_EACH(&table->symbols, symbol) {
        if (symbol->is_code && (*symbol->name == '*' || strncmp(symbol->name, "_Z", 2) == 0))
            VECTOR_PUSH(&overloads->symbols,
                        (struct sorted_symbol){ sort_key(symbol->name), symbol->name });
    }
    VECTOR_SORT(&overloads->symbols, by_key);
    overloads->is_sorted = true;
}

static bool differs_in_parameters(const struct overloads *overloads, size_t index, int step,
                                  const struct buffer *name, size_t short_length)
{
    struct buffer other = { 0 };
    bool differs = false;
    for (int i = 0; i < MOST_TWINS && !differs && index < overloads->symbols.count;
         i++, index += step) {
        if (demangle(overloads->symbols.items[index].name, &other) != short_length ||
            memcmp(other.bytes, name->bytes, short_length) != 0)
            break;
        differs = strcmp(other.bytes, name->bytes) != 0;
        buffer_resize(&other, 0);
    }
    buffer_free(&other);
    return differs;
}

bool overloads_exist(struct overloads *overloads, const struct symbol_table *table,
                     const char *symbol)
{
    if (!overloads->is_sorted)
        sort_symbols(overloads, table);
    size_t place = 0;
    for (size_t end = overloads->symbols.count; place < end;) {
        size_t middle = (place + end) / 2;
        if (strcmp(overloads->symbols.items[middle].key, sort_key(symbol)) < 0)
            place = middle + 1;
        else
            end = middle;
    }
    struct buffer name = { 0 };
    size_t short_length = demangle(symbol, &name);
    bool exist = differs_in_parameters(overloads, place, 1, &name, short_length) ||
                 differs_in_parameters(overloads, place - 1, -1, &name, short_length);
    buffer_free(&name);
    return exist;
}

void overloads_free(struct overloads *overloads)
{
    VECTOR_FREE(&overloads->symbols);
}
