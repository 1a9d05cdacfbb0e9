#include "tool/symbols/symbol_table.h"

enum { VERSION_HIDDEN = 0x8000 };

struct table_reader {
    struct symbol_table *table;
    const struct elf_file *file;
    struct cursor names;
    struct elf_section home; /* of the last symbol: most have the same */
    size_t home_index;
    const char *unit;
};

static bool is_wanted(const Elf64_Sym *entry, const char *name, const GElf_Shdr *home)
{
    if (!*name || !(home->sh_flags & SHF_ALLOC))
        return false;
    switch (ELF64_ST_TYPE(entry->st_info)) {
    case STT_FUNC:
    case STT_GNU_IFUNC:
    case STT_OBJECT:
        return true;
    case STT_NOTYPE:
        /* Assembly often gives no type. "$x" and ".L1" mark places, not functions. */
        return (home->sh_flags & SHF_EXECINSTR) && *name != '$' && *name != '.';
    default:
        return false;
    }
}

static void add_entry(struct table_reader *reader, const Elf64_Sym *entry, bool is_obsolete)
{
    struct cursor names = reader->names;
    cursor_seek(&names, entry->st_name);
    const char *name = cursor_string(&names);
    if (ELF64_ST_TYPE(entry->st_info) == STT_FILE)
        reader->unit = *name ? name : NULL;
    if (entry->st_shndx == SHN_UNDEF || entry->st_shndx >= SHN_LORESERVE)
        return;
    if (entry->st_shndx != reader->home_index &&
        !elf_file_section_at(reader->file, entry->st_shndx, &reader->home))
        return;
    reader->home_index = entry->st_shndx;
    const GElf_Shdr *home = &reader->home.header;
    if (!is_wanted(entry, name, home))
        return;

    /* Crystal's names, which start with a star or a tilde, have at signs of their own. */
    const char *version = *name == '*' || *name == '~' ? NULL : strchr(name + 1, '@');
    if (version) {
        is_obsolete = version[1] != '@';
        name = arena_copy(&reader->table->names, name, version - name);
    }
    bool is_local = ELF64_ST_BIND(entry->st_info) == STB_LOCAL;
    struct symbol symbol = {
        .name = name,
        .unit = is_local ? reader->unit : NULL,
        .address = entry->st_value + (reader->file->is_relocatable ? home->sh_addr : 0),
        .size = entry->st_size,
        .section_end = home->sh_addr + home->sh_size,
        .is_code = home->sh_flags & SHF_EXECINSTR,
        .is_local = is_local,
        .is_weak = ELF64_ST_BIND(entry->st_info) == STB_WEAK,
        .is_chooser = ELF64_ST_TYPE(entry->st_info) == STT_GNU_IFUNC,
        .is_obsolete = is_obsolete,
    };
    VECTOR_PUSH(&reader->table->symbols, symbol);
}

static void add_section(struct symbol_table *table, const struct elf_file *file, uint32_t type)
{
    struct elf_section symbols;
    struct elf_section other;
    if (!elf_file_section_of_type(file, type, &symbols) ||
        !elf_file_section_at(file, symbols.header.sh_link, &other))
        return;
    struct table_reader reader = { table, file, elf_file_section_bytes(file, &other) };
    struct cursor versions = cursor_over(NULL, 0);
    if (type == SHT_DYNSYM && elf_file_section_of_type(file, SHT_GNU_versym, &other))
        versions = elf_file_section_bytes(file, &other);
    struct cursor entries = elf_file_section_bytes(file, &symbols);
    for (Elf64_Sym entry; cursor_read(&entries, &entry, sizeof entry);)
        add_entry(&reader, &entry, cursor_u16(&versions) & VERSION_HIDDEN);
}

void symbol_table_add_file(struct symbol_table *table, const struct elf_file *file)
{
    add_section(table, file, SHT_SYMTAB);
    /* The full table repeats the exported symbols, unless most of it was stripped. */
    struct elf_section full;
    struct elf_section exported;
    if (!elf_file_section_of_type(file, SHT_SYMTAB, &full) ||
        (elf_file_section_of_type(file, SHT_DYNSYM, &exported) &&
         full.header.sh_size < exported.header.sh_size))
        add_section(table, file, SHT_DYNSYM);
}

/* Lower is better: the name that a programmer would have called. */
static uint64_t demerits(const struct symbol *symbol)
{
    uint64_t underscores = LESSER(strspn(symbol->name, "_"), 7);
    bool is_compilers = strchr(symbol->name, '.') != NULL;
    return (uint64_t)(symbol->size == 0) << 40 | (uint64_t)symbol->is_local << 39 |
           (uint64_t)symbol->is_obsolete << 38 | (uint64_t)is_compilers << 37 | underscores << 32 |
           strlen(symbol->name);
}

static bool is_better(const struct symbol *symbol, const struct symbol *other)
{
    int order = COMPARE(demerits(symbol), demerits(other));
    return (order ? order : strcmp(symbol->name, other->name)) < 0;
}

/* A radix sort: a compiler has a million symbols, on which qsort() took most of finishing. */
static void sort_by_address(struct symbol_table *table)
{
    enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };
    size_t count = table->symbols.count;
    struct symbol *from = table->symbols.items;
    struct symbol *to = memory_allocate(count + 1, sizeof *to);
    uint64_t varying = 0;
    for (size_t i = 0; i < count; i++)
        varying |= from[i].address ^ from[0].address;
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        size_t starts[DIGITS + 1] = { 0 };
        for (size_t i = 0; i < count; i++)
            starts[1 + (from[i].address >> shift) % DIGITS]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[(from[i].address >> shift) % DIGITS]++] = from[i];
        struct symbol *spare = from;
        from = to;
        to = spare;
    }
    free(to);
    table->symbols.items = from;
    table->symbols.capacity = count;
}

void symbol_table_sort(struct symbol_table *table)
{
    sort_by_address(table);
    struct symbol *symbols = table->symbols.items;
    for (size_t first = 0, next = 1; first < table->symbols.count; first = next++) {
        struct symbol *best = &symbols[first];
        uint64_t size = best->size;
        for (; next < table->symbols.count && symbols[next].address == best->address; next++) {
            size = GREATER(size, symbols[next].size);
            best = is_better(&symbols[next], best) ? &symbols[next] : best;
        }
        struct symbol chosen = *best;
        *best = symbols[first];
        symbols[first] = chosen;
        symbols[first].size = size;
        range_index_add(&table->ranges, chosen.address, chosen.address + size, first);
    }
    range_index_sort(&table->ranges);
}

void symbol_table_free(struct symbol_table *table)
{
    VECTOR_FREE(&table->symbols);
    range_index_free(&table->ranges);
    VECTOR_FREE(&table->distinct_names);
    hash_index_free(&table->by_name);
    arena_free(&table->names);
}

const struct symbol *symbol_table_covering(const struct symbol_table *table, uint64_t address)
{
    const struct range *range = range_index_find(&table->ranges, address);
    return range ? &table->symbols.items[range->value] : NULL;
}

/* The index of the first symbol above `address`. */
static size_t first_above(const struct symbol_table *table, uint64_t address)
{
    size_t first = 0;
    for (size_t left = table->symbols.count; left > 0;) {
        size_t half = left / 2;
        bool is_above = table->symbols.items[first + half].address > address;
        first += is_above ? 0 : half + 1;
        left = is_above ? half : left - half - 1;
    }
    return first;
}

const struct symbol *symbol_table_preceding(const struct symbol_table *table, uint64_t address)
{
    size_t count = first_above(table, address);
    if (count == 0)
        return NULL;
    uint64_t start = table->symbols.items[count - 1].address;
    return &table->symbols.items[start ? first_above(table, start - 1) : 0];
}

uint64_t symbol_table_limit(const struct symbol_table *table, const struct symbol *symbol)
{
    size_t next = first_above(table, symbol->address);
    if (next == table->symbols.count)
        return symbol->section_end;
    return LESSER(symbol->section_end, table->symbols.items[next].address);
}

static struct distinct_name *find_name(const struct symbol_table *table, const char *name,
                                       uint64_t hash)
{
    struct hash_probe probe = hash_index_probe(&table->by_name, hash);
    for (uint32_t id; hash_index_next(&table->by_name, &probe, &id);) {
        if (strcmp(table->distinct_names.items[id].best->name, name) == 0)
            return &table->distinct_names.items[id];
    }
    return NULL;
}

static void index_names(struct symbol_table *table)
{
    VECTOR_EACH(&table->symbols, symbol) {
        uint64_t hash = hash_bytes(symbol->name, strlen(symbol->name));
        struct distinct_name *known = find_name(table, symbol->name, hash);
        if (!known) {
            hash_index_add(&table->by_name, hash,
                           VECTOR_PUSH(&table->distinct_names, (struct distinct_name){ symbol }));
            continue;
        }
        known->is_ambiguous |= known->best->address != symbol->address;
        if (demerits(symbol) < demerits(known->best))
            known->best = symbol;
    }
}

const struct symbol *symbol_table_named(struct symbol_table *table, const char *name,
                                        bool *is_ambiguous)
{
    if (table->distinct_names.count == 0)
        index_names(table);
    const struct distinct_name *found = find_name(table, name, hash_bytes(name, strlen(name)));
    if (is_ambiguous)
        *is_ambiguous = found && found->is_ambiguous;
    return found ? found->best : NULL;
}
