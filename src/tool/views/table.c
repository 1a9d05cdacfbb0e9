#include "tool/views/table.h"

#include <string.h>

#include "tool/util/escape.h"

enum {
    GAP = 2,
    FEWEST_NAME_COLUMNS = 12,
    ENOUGH_NAME_COLUMNS = 26,
    FEWEST_REMARK_COLUMNS = 14,
    ENOUGH_REMARK_COLUMNS = 20,
    /* Where lines may have any length, one long name must not push all remarks out of sight. */
    MOST_PADDED_COLUMNS = 64,
};

void table_add_column(struct table *table, const char *title, enum column_kind kind)
{
    struct buffer text = { 0 };
    escape_plain(&text, title);
    VECTOR_PUSH(&table->columns,
                (struct column){ arena_copy(&table->texts, text.bytes, text.size), kind });
    buffer_free(&text);
}

void table_add(struct table *table, enum style style, const char *text)
{
    struct buffer plain = { 0 };
    escape_plain(&plain, text);
    VECTOR_PUSH(&table->cells,
                (struct cell){ "", arena_copy(&table->texts, plain.bytes, plain.size), style });
    buffer_free(&plain);
}

void table_add_format(struct table *table, enum style style, const char *format, ...)
{
    struct buffer text = { 0 };
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    table_add(table, style, buffer_string(&text));
    buffer_free(&text);
}

void table_add_number(struct table *table, enum style style, bool is_shown, const char *format,
                      double number)
{
    if (is_shown)
        table_add_format(table, style, format, number);
    else
        table_add(table, style, "");
}

void table_lead(struct table *table, const char *lead)
{
    table->cells.items[table->cells.count - 1].lead = arena_copy(&table->texts, lead, strlen(lead));
}

static size_t cell_width(const struct cell *cell)
{
    return terminal_width(cell->lead) + terminal_width(cell->text);
}

/* A width of 0 leaves the column out. */
static size_t *measure(const struct table *table)
{
    size_t count = table->columns.count;
    size_t *widths = memory_allocate(count, sizeof *widths);
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t width = cell_width(&table->cells.items[i]);
        widths[i % count] = GREATER(widths[i % count], width);
    }
    for (size_t i = 0; i < count; i++) {
        const struct column *column = &table->columns.items[i];
        size_t title = terminal_width(column->title);
        title = GREATER(title, column->over_title ? strlen(column->over_title) : 0);
        widths[i] = widths[i] ? GREATER(widths[i], title) : 0;
    }
    return widths;
}

static size_t excess(const struct table *table, const size_t *widths, size_t columns)
{
    size_t sum = 0;
    for (size_t i = 0; i < table->columns.count; i++)
        sum += widths[i] ? widths[i] + GAP : 0;
    return sum > columns + GAP ? sum - columns - GAP : 0;
}

/* Narrows the columns of one kind, the last first, to no less than `least`; with 0 it drops them.
 */
static void narrow(const struct table *table, size_t *widths, size_t columns, enum column_kind kind,
                   size_t least)
{
    for (size_t i = table->columns.count; i-- > 0;) {
        size_t over = excess(table, widths, columns);
        if (over && table->columns.items[i].kind == kind && widths[i] > least)
            widths[i] = least ? widths[i] - LESSER(over, widths[i] - least) : 0;
    }
}

static void fit(const struct table *table, size_t *widths, size_t columns)
{
    size_t *natural = measure(table);
    narrow(table, widths, columns, COLUMN_NAME, MOST_PADDED_COLUMNS);
    narrow(table, widths, columns, COLUMN_REMARK, ENOUGH_REMARK_COLUMNS);
    narrow(table, widths, columns, COLUMN_NAME, ENOUGH_NAME_COLUMNS + FEWEST_REMARK_COLUMNS);
    narrow(table, widths, columns, COLUMN_REMARK, FEWEST_REMARK_COLUMNS);
    narrow(table, widths, columns, COLUMN_REMARK, 0);
    narrow(table, widths, columns, COLUMN_NAME, ENOUGH_NAME_COLUMNS);
    narrow(table, widths, columns, COLUMN_OPTIONAL, 0);
    /* Give any spare width back to the name columns. */
    for (size_t i = 0; i < table->columns.count; i++)
        widths[i] = table->columns.items[i].kind == COLUMN_NAME ? natural[i] : widths[i];
    narrow(table, widths, columns, COLUMN_NAME, FEWEST_NAME_COLUMNS);
    free(natural);
}

static void add_styled(struct buffer *line, const struct terminal *terminal, enum style style,
                       const char *text)
{
    if (style && *text)
        buffer_format(line, "%s%s%s", terminal_style(terminal, style), text,
                      terminal_style(terminal, STYLE_PLAIN));
    else
        buffer_add_string(line, text);
}

/* The last name of a row may run on into the empty cells after it. */
static size_t room_for(const struct table *table, const size_t *widths, const struct cell *cells,
                       size_t column)
{
    size_t room = widths[column];
    for (size_t i = column + 1; i < table->columns.count; i++) {
        if (widths[i] && cell_width(&cells[i]))
            return widths[column];
        room += widths[i] ? GAP + widths[i] : 0;
    }
    return room;
}

static void print_row(const struct table *table, const struct terminal *terminal,
                      const size_t *widths, const struct cell *cells)
{
    struct buffer line = { 0 };
    struct buffer text = { 0 };
    size_t spaces = 0; /* owed, so that no line ends with any */
    for (size_t i = 0; i < table->columns.count; i++) {
        if (!widths[i])
            continue;
        size_t lead = terminal_width(cells[i].lead);
        buffer_resize(&text, 0);
        size_t room = terminal->columns ? room_for(table, widths, cells, i) : SIZE_MAX;
        terminal_fit(terminal, &text, cells[i].text, room - LESSER(lead, room));
        size_t width = lead + terminal_width(buffer_string(&text));
        size_t padding = widths[i] - LESSER(width, widths[i]);
        bool is_number = table->columns.items[i].kind <= COLUMN_OPTIONAL;
        spaces += is_number ? padding : 0;
        if (width > 0) {
            buffer_format(&line, "%*s", (int)spaces, "");
            add_styled(&line, terminal, STYLE_DIM, cells[i].lead);
            add_styled(&line, terminal, cells[i].style, buffer_string(&text));
            spaces = 0;
        }
        spaces += (is_number ? 0 : padding) + GAP;
    }
    if (line.size > 0)
        fprintf(terminal->stream, "%s\n", line.bytes);
    buffer_free(&text);
    buffer_free(&line);
}

static void print_titles(const struct table *table, const struct terminal *terminal,
                         const size_t *widths, bool is_upper_line)
{
    struct cell *cells = memory_allocate(table->columns.count, sizeof *cells);
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct column *column = &table->columns.items[i];
        const char *title = is_upper_line ? column->over_title : column->title;
        cells[i] = (struct cell){ "", title ? title : "", STYLE_BOLD };
    }
    print_row(table, terminal, widths, cells);
    free(cells);
}

void table_print(struct table *table, const struct terminal *terminal)
{
    size_t count = table->columns.count;
    size_t *widths = measure(table);
    if (terminal->columns)
        fit(table, widths, terminal->columns);
    for (size_t i = 0; i < count && !terminal->columns; i++)
        widths[i] = LESSER(widths[i], MOST_PADDED_COLUMNS);
    print_titles(table, terminal, widths, true);
    print_titles(table, terminal, widths, false);
    for (size_t first = 0; count && first + count <= table->cells.count; first += count)
        print_row(table, terminal, widths, &table->cells.items[first]);
    free(widths);
    VECTOR_FREE(&table->columns);
    VECTOR_FREE(&table->cells);
    arena_free(&table->texts);
}
