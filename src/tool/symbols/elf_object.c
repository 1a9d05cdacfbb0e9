#include "tool/symbols/elf_object.h"

#include "tool/symbols/debug_info.h"
#include "tool/symbols/demangle.h"
#include "tool/symbols/symbol_table.h"

typedef VECTOR(struct object_line) line_vector;

static void read_lines(struct debug_info *debug, uint64_t start, uint64_t end, line_vector *lines)
{
    for (uint64_t address = start; address < end; address = debug_info_next_row(debug, address)) {
        struct debug_place place = debug_info_find(debug, address);
        while (place.scope && place.scope->caller)
            place = (struct debug_place){ place.scope->caller, place.scope->call_file,
                                          place.scope->call_line };
        const struct object_line *last = lines->count ? &lines->items[lines->count - 1] : NULL;
        if (place.file && (!last || last->line != place.line || last->file != place.file))
            VECTOR_PUSH(lines, (struct object_line){ address, place.file, place.line });
    }
}

bool elf_object_read(const void *image, size_t size,
                     void (*visit)(void *context, const struct object_function *function),
                     void *context)
{
    struct elf_file *file = elf_file_from_image(image, size);
    if (!file)
        return false;
    struct symbol_table table = { 0 };
    symbol_table_add_file(&table, file);
    symbol_table_sort(&table);
    struct debug_info *debug = debug_info_open(file, "");

    const struct symbol *last = NULL;
    VECTOR_EACH(&table.symbols, symbol) {
        uint64_t end =
            symbol->size ? symbol->address + symbol->size : symbol_table_limit(&table, symbol);
        bool is_label = !symbol->size && symbol_table_covering(&table, symbol->address);
        if (!symbol->is_code || is_label || end <= symbol->address ||
            (last && last->address == symbol->address))
            continue;
        last = symbol;
        struct buffer name = { 0 };
        line_vector lines = { 0 };
        demangle(symbol->name, &name);
        if (debug)
            read_lines(debug, symbol->address, end, &lines);
        visit(context,
              &(struct object_function){ buffer_string(&name), symbol->address,
                                         end - symbol->address, lines.items, lines.count });
        VECTOR_FREE(&lines);
        buffer_free(&name);
    }
    debug_info_close(debug);
    symbol_table_free(&table);
    elf_file_close(file);
    return true;
}
