#include "tool/symbols/debug_info.h"

#include <dwarf.h>

#include "tool/symbols/debug_file.h"
#include "tool/symbols/debug_sections.h"
#include "tool/symbols/range_index.h"
#include "tool/symbols/source_path.h"
#include "tool/util/file.h"
#include "tool/util/word_map.h"

/* Bounds on what a corrupt file can make us follow. */
enum { DEEPEST_NESTING = 512, LONGEST_ORIGIN_CHAIN = 16 };

struct subprogram {
    struct debug_scope scope;
    bool is_indexed;
    VECTOR(struct debug_scope *) calls;
    struct range_index call_ranges;
};

struct unit {
    Dwarf_Die root;     /* which has the line table */
    Dwarf_Die contents; /* the same, or the root of its .dwo file */
    VECTOR(struct subprogram *) subprograms;
    struct range_index subprogram_ranges;
};

struct debug_info {
    Dwarf *dwarf;
    struct debug_sections *sections;
    struct elf_file *shared_file;
    Dwarf *shared_dwarf;
    struct debug_sections *shared_sections;
    /* The values are the offsets of units. .debug_aranges is quick to read, but Clang leaves its
     * units out of it: the units themselves are asked after the first miss. */
    struct range_index listed_ranges;
    struct range_index unit_ranges;
    bool has_unit_ranges;
    bool lacks_split_unit;
    struct word_map units;  /* from an offset to its struct unit, or NULL */
    struct word_map paths;  /* from libdw's string to ours */
    struct word_map copies; /* from a declaration to the address of its code */
    size_t units_with_copies;
    struct word_map line_tables; /* the offsets of those that are ready */
    struct arena arena;
};

/* Linkers move the code that they discard to address 0 or 1, or to the very end. */
static void add_live_range(struct range_index *index, uint64_t start, uint64_t end, uint64_t value)
{
    if (start > 1)
        range_index_add(index, start, end, value);
}

static bool add_ranges(struct range_index *index, Dwarf_Die *entry, uint64_t value)
{
    size_t count = index->ranges.count;
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
        add_live_range(index, start, end, value);
    return index->ranges.count > count;
}

static void read_listed_ranges(struct debug_info *info)
{
    struct cursor section = debug_sections_need_all(info->sections, DEBUG_ARANGES);
    while (cursor_left(&section)) {
        size_t offset_size;
        struct cursor set = debug_sections_next_unit(&section, &offset_size);
        cursor_u16(&set);
        uint64_t unit_offset = cursor_unsigned(&set, offset_size);
        if (cursor_u8(&set) != sizeof(uint64_t))
            continue;
        /* The pairs are aligned to their size, counting from the length field. */
        cursor_seek(&set, offset_size == 4 ? 12 : 20);
        while (cursor_left(&set)) {
            uint64_t start = cursor_u64(&set);
            add_live_range(&info->listed_ranges, start, start + cursor_u64(&set), unit_offset);
        }
    }
    range_index_sort(&info->listed_ranges);
}

static bool unit_root(struct debug_info *info, uint64_t offset, Dwarf_Off *next, Dwarf_Die *root)
{
    size_t header_size;
    debug_sections_need_unit(info->sections, DEBUG_INFO, offset);
    return dwarf_nextcu(info->dwarf, offset, next, &header_size, NULL, NULL, NULL) == 0 &&
           dwarf_offdie(info->dwarf, offset + header_size, root);
}

static void read_unit_ranges(struct debug_info *info)
{
    Dwarf_Die root;
    for (Dwarf_Off offset = 0, next; unit_root(info, offset, &next, &root); offset = next)
        add_ranges(&info->unit_ranges, &root, offset);
    range_index_sort(&info->unit_ranges);
    info->has_unit_ranges = true;
}

static void open_shared_file(struct debug_info *info)
{
    if (!info->shared_file)
        return;
    info->shared_sections = debug_sections_open(info->shared_file);
    debug_sections_need_all(info->shared_sections, DEBUG_INFO);
    debug_sections_need_all(info->shared_sections, DEBUG_LINE);
    info->shared_dwarf = dwarf_begin_elf(info->shared_file->elf, DWARF_C_READ, NULL);
    if (info->shared_dwarf)
        dwarf_setalt(info->dwarf, info->shared_dwarf);
    elf_file_release_descriptor(info->shared_file);
}

struct debug_info *debug_info_open(struct elf_file *file, const char *root)
{
    if (!debug_file_has_dwarf(file))
        return NULL;
    struct debug_info *info = memory_allocate(1, sizeof *info);
    info->shared_file = debug_file_find_shared(file, root);
    info->sections = debug_sections_open(file);
    info->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (!info->dwarf) {
        debug_info_close(info);
        return NULL;
    }
    open_shared_file(info);
    read_listed_ranges(info);
    return info;
}

static void free_unit(struct unit *unit)
{
    VECTOR_EACH(&unit->subprograms, subprogram) {
        VECTOR_FREE(&(*subprogram)->calls);
        range_index_free(&(*subprogram)->call_ranges);
    }
    VECTOR_FREE(&unit->subprograms);
    range_index_free(&unit->subprogram_ranges);
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    VECTOR_EACH(&info->units.entries, entry) {
        if (entry->value)
            free_unit((struct unit *)(uintptr_t)entry->value);
    }
    dwarf_end(info->dwarf);
    dwarf_end(info->shared_dwarf);
    debug_sections_close(info->sections);
    debug_sections_close(info->shared_sections);
    elf_file_close(info->shared_file);
    range_index_free(&info->listed_ranges);
    range_index_free(&info->unit_ranges);
    word_map_free(&info->units);
    word_map_free(&info->paths);
    word_map_free(&info->line_tables);
    word_map_free(&info->copies);
    arena_free(&info->arena);
    free(info);
}

static uint64_t number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) == 0 ? number : 0;
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(entry, name, &attribute));
}

/* The lines of discarded code start at address 0, and those of a long function reach into real
 * code. libdw would mix the two, so they are moved far away in our private copy. */
static void move_discarded_lines(struct cursor table)
{
    static const uint8_t set_address_0[11] = { 0, 9, DW_LNE_set_address };
    for (uint8_t *found;
         (found = memmem(table.next, cursor_left(&table), set_address_0, sizeof set_address_0));) {
        found[sizeof set_address_0 - 1] = 0x7f;
        table.next = found + sizeof set_address_0;
    }
}

static void need_lines(struct debug_info *info, Dwarf_Die *root)
{
    uint64_t offset = number_of(root, DW_AT_stmt_list);
    if (dwarf_cu_getdwarf(root->cu) == info->dwarf && !(*word_map_at(&info->line_tables, offset))++)
        move_discarded_lines(debug_sections_need_unit(info->sections, DEBUG_LINE, offset));
}

static const char *full_path(struct debug_info *info, Dwarf_Die *root, const char *path)
{
    if (!path || strcmp(file_base_name(path), "??") == 0)
        return NULL;
    uint64_t *known = word_map_at(&info->paths, (uintptr_t)path);
    if (!*known) {
        Dwarf_Attribute attribute;
        const char *folder =
            dwarf_formstring(dwarf_attr_integrate(root, DW_AT_comp_dir, &attribute));
        *known = (uintptr_t)source_path_join(&info->arena, folder, path);
    }
    return (const char *)(uintptr_t)*known;
}

/* The file that an attribute of `entry` names by its number in the line table. */
static const char *file_of(struct debug_info *info, Dwarf_Die *entry, unsigned name)
{
    Dwarf_Die root;
    Dwarf_Half version;
    Dwarf_Files *files;
    uint8_t type;
    Dwarf_Die skeleton;
    if (!dwarf_hasattr(entry, name) ||
        dwarf_cu_info(entry->cu, &version, &type, &root, &skeleton, NULL, NULL, NULL) != 0)
        return NULL;
    uint64_t number = number_of(entry, name);
    if (type == DW_UT_split_compile && skeleton.addr)
        root = skeleton;
    need_lines(info, &root);
    if ((number == 0 && version < 5) || dwarf_getsrcfiles(&root, &files, NULL) != 0)
        return NULL;
    return full_path(info, &root, dwarf_filesrc(files, number, NULL, NULL));
}

static bool may_hold_functions(int tag)
{
    switch (tag) {
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
    case DW_TAG_subprogram:
    case DW_TAG_lexical_block:
        return true;
    default:
        return false;
    }
}

static void index_subprograms(struct debug_info *info, struct unit *unit, Dwarf_Die *parent,
                              int depth)
{
    Dwarf_Die entry;
    if (depth > DEEPEST_NESTING || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        if (!may_hold_functions(tag) ||
            (tag == DW_TAG_subprogram && dwarf_hasattr(&entry, DW_AT_declaration)))
            continue;
        if (tag == DW_TAG_subprogram &&
            add_ranges(&unit->subprogram_ranges, &entry, unit->subprograms.count)) {
            struct subprogram *subprogram = arena_allocate(&info->arena, sizeof *subprogram);
            subprogram->scope.entry = entry;
            VECTOR_PUSH(&unit->subprograms, subprogram);
        }
        index_subprograms(info, unit, &entry, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static void index_calls(struct debug_info *info, struct subprogram *subprogram, Dwarf_Die *parent,
                        struct debug_scope *caller, int depth)
{
    Dwarf_Die entry;
    if (depth > DEEPEST_NESTING || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
            index_calls(info, subprogram, &entry, caller, depth + 1);
        if (tag != DW_TAG_inlined_subroutine)
            continue;
        struct debug_scope *call = arena_allocate(&info->arena, sizeof *call);
        *call = (struct debug_scope){
            .entry = entry,
            .caller = caller,
            .call_file = file_of(info, &entry, DW_AT_call_file),
            .call_line = number_of(&entry, DW_AT_call_line),
        };
        add_ranges(&subprogram->call_ranges, &entry, VECTOR_PUSH(&subprogram->calls, call));
        index_calls(info, subprogram, &entry, call, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static struct unit *read_unit(struct debug_info *info, uint64_t offset)
{
    struct unit *unit = arena_allocate(&info->arena, sizeof *unit);
    Dwarf_Off next;
    uint8_t type;
    Dwarf_Die split;
    if (!unit_root(info, offset, &next, &unit->root) ||
        dwarf_cu_info(unit->root.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) != 0)
        return NULL;
    need_lines(info, &unit->root);
    info->lacks_split_unit |= type == DW_UT_skeleton && !split.addr;
    unit->contents = type == DW_UT_skeleton && split.addr ? split : unit->root;
    index_subprograms(info, unit, &unit->contents, 0);
    range_index_sort(&unit->subprogram_ranges);
    return unit;
}

static struct unit *find_unit(struct debug_info *info, uint64_t address)
{
    const struct range *range = range_index_find(&info->listed_ranges, address);
    if (!range && !info->has_unit_ranges)
        read_unit_ranges(info);
    range = range ? range : range_index_find(&info->unit_ranges, address);
    if (!range)
        return NULL;
    if (!word_map_find(&info->units, range->value))
        *word_map_at(&info->units, range->value) = (uintptr_t)read_unit(info, range->value);
    return (struct unit *)(uintptr_t)*word_map_find(&info->units, range->value);
}

static struct debug_scope *find_scope(struct debug_info *info, struct unit *unit, uint64_t address)
{
    const struct range *range = range_index_find(&unit->subprogram_ranges, address);
    if (!range)
        return NULL;
    struct subprogram *subprogram = unit->subprograms.items[range->value];
    if (!subprogram->is_indexed) {
        index_calls(info, subprogram, &subprogram->scope.entry, &subprogram->scope, 0);
        range_index_sort(&subprogram->call_ranges);
        subprogram->is_indexed = true;
    }
    range = range_index_find(&subprogram->call_ranges, address);
    return range ? subprogram->calls.items[range->value] : &subprogram->scope;
}

struct debug_place debug_info_find(struct debug_info *info, uint64_t address)
{
    struct unit *unit = find_unit(info, address);
    if (!unit)
        return (struct debug_place){ 0 };
    struct debug_place place = { .scope = find_scope(info, unit, address) };
    Dwarf_Line *row = dwarf_getsrc_die(&unit->root, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0) {
        place.file = full_path(info, &unit->root, dwarf_linesrc(row, NULL, NULL));
        place.line = line;
    }
    return place;
}

bool debug_info_follow(struct debug_info *info, Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute link;
    Dwarf_Die target;
    if (!dwarf_attr(entry, name, &link))
        return false;
    /* These may lead to any other unit, as after link-time optimisation. */
    if (dwarf_whatform(&link) == DW_FORM_ref_addr || dwarf_whatform(&link) == DW_FORM_ref_sig8)
        debug_sections_need_all(info->sections, DEBUG_INFO);
    if (!dwarf_formref_die(&link, &target))
        return false;
    *entry = target;
    return true;
}

static bool step_to_origin(struct debug_info *info, Dwarf_Die *entry)
{
    return debug_info_follow(info, entry, DW_AT_abstract_origin) ||
           debug_info_follow(info, entry, DW_AT_specification);
}

static enum debug_language language_of(Dwarf_Die *entry)
{
    Dwarf_Die root;
    switch (dwarf_diecu(entry, &root, NULL, NULL) ? dwarf_srclang(&root) : -1) {
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case DW_LANG_Rust:
        break;
    default:
        return LANGUAGE_PLAIN;
    }
    /* Crystal claims to be C++. */
    const char *producer = text_of(&root, DW_AT_producer);
    return producer && strcmp(producer, "Crystal") == 0 ? LANGUAGE_CRYSTAL : LANGUAGE_SCOPED;
}

struct debug_function debug_info_describe(struct debug_info *info, Dwarf_Die entry)
{
    struct debug_function function = { 0 };
    int steps = 0;
    do {
        if (!function.name)
            function.name = text_of(&entry, DW_AT_name);
        if (!function.linkage_name)
            function.linkage_name = text_of(&entry, DW_AT_linkage_name);
        if (!function.linkage_name)
            function.linkage_name = text_of(&entry, DW_AT_MIPS_linkage_name);
        if (!function.file)
            function.file = file_of(info, &entry, DW_AT_decl_file);
        if (!function.line)
            function.line = number_of(&entry, DW_AT_decl_line);
        if (function.language == LANGUAGE_PLAIN)
            function.language = language_of(&entry);
    } while (++steps < LONGEST_ORIGIN_CHAIN && step_to_origin(info, &entry));
    function.declaration = entry;
    return function;
}

uint64_t debug_info_out_of_line(struct debug_info *info, const Dwarf_Die *declaration)
{
    for (; info->units_with_copies < info->units.entries.count; info->units_with_copies++) {
        const struct unit *unit =
            (const struct unit *)(uintptr_t)info->units.entries.items[info->units_with_copies]
                .value;
        for (size_t i = 0; unit && i < unit->subprogram_ranges.ranges.count; i++) {
            const struct range *range = &unit->subprogram_ranges.ranges.items[i];
            Dwarf_Die entry = unit->subprograms.items[range->value]->scope.entry;
            if (step_to_origin(info, &entry))
                *word_map_at(&info->copies, (uintptr_t)entry.addr) = range->start;
        }
    }
    const uint64_t *address = word_map_find(&info->copies, (uintptr_t)declaration->addr);
    return address ? *address : 0;
}

struct inlined_search {
    const char *word;
    inlined_visitor *visit;
    void *context;
};

static void search_inlined(const struct inlined_search *search, Dwarf_Die *parent, Dwarf_Die caller,
                           int depth)
{
    Dwarf_Die entry;
    if (depth > DEEPEST_NESTING || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        const char *name = tag == DW_TAG_inlined_subroutine ? dwarf_diename(&entry) : NULL;
        if (name && strstr(name, search->word))
            search->visit(search->context, entry, caller);
        if (name || may_hold_functions(tag))
            search_inlined(search, &entry, tag == DW_TAG_subprogram ? entry : caller, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

void debug_info_each_inlined(struct debug_info *info, const char *word, inlined_visitor *visit,
                             void *context)
{
    debug_sections_need_all(info->sections, DEBUG_INFO);
    Dwarf_Die root;
    for (Dwarf_Off offset = 0, next; unit_root(info, offset, &next, &root); offset = next) {
        uint8_t type;
        Dwarf_Die split;
        if (dwarf_cu_info(root.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) == 0)
            search_inlined(&(struct inlined_search){ word, visit, context },
                           type == DW_UT_skeleton && split.addr ? &split : &root, root, 0);
    }
}

bool debug_info_lacks_split_unit(const struct debug_info *info)
{
    return info->lacks_split_unit;
}

uint64_t debug_info_next_row(struct debug_info *info, uint64_t address)
{
    struct unit *unit = find_unit(info, address);
    Dwarf_Lines *rows;
    size_t end;
    uint64_t next = UINT64_MAX;
    if (!unit || dwarf_getsrclines(&unit->root, &rows, &end) != 0)
        return next;
    for (size_t first = 0; first < end;) {
        size_t middle = (first + end) / 2;
        Dwarf_Addr start = 0;
        dwarf_lineaddr(dwarf_onesrcline(rows, middle), &start);
        if (start > address) {
            next = start;
            end = middle;
        } else {
            first = middle + 1;
        }
    }
    return next;
}
