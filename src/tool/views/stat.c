#include "tool/views/stat.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "common/base/secrets.h"
#include "tool/util/escape.h"
#include "tool/util/json_writer.h"
#include "tool/util/units.h"
#include "tool/views/table.h"

static bool is_fraction(const struct stat_figure *figure)
{
    return strcmp(figure->unit, UNIT_PERCENT) == 0 || strcmp(figure->unit, UNIT_RATIO) == 0;
}

static void add_value(struct table *table, enum style style, const struct stat_figure *figure,
                      double value)
{
    if (!is_fraction(figure))
        table_add(table, style, units_value(llround(value), figure->unit).text);
    else if (strcmp(figure->unit, UNIT_PERCENT) == 0)
        table_add_format(table, style, "%.1f%%", value);
    else
        table_add_format(table, style, "%.2f", value);
}

static void add_name(struct table *table, const struct stat_figure *figure)
{
    table_add(table, STYLE_PLAIN, figure->title);
    table_add_format(table, STYLE_DIM, "%s%s%s", figure->is_user_only ? "user code only" : "",
                     figure->is_user_only && figure->is_estimated ? ", " : "",
                     figure->is_estimated ? "estimated from a shared counter" : "");
}

static void add_row(struct table *table, const struct stat_figure *figure, bool has_spread)
{
    struct stat_spread spread = stat_spread_of(figure);
    add_value(table, STYLE_BOLD, figure, spread.median);
    table_add_number(table, STYLE_PLAIN, has_spread && spread.median > 0, "%.1f%%",
                     100 * spread.deviation / spread.median);
    for (int end = 0; end < 2; end++) {
        if (has_spread)
            add_value(table, STYLE_PLAIN, figure, end ? spread.most : spread.least);
        else
            table_add(table, STYLE_PLAIN, "");
    }
    add_name(table, figure);
}

static void fill_table(struct table *table, const struct stat_runs *runs)
{
    table_add_column(table, runs->count > 1 ? "median" : "value", COLUMN_NUMBER);
    table_add_column(table, "deviation", COLUMN_NUMBER);
    table_add_column(table, "least", COLUMN_OPTIONAL);
    table_add_column(table, "most", COLUMN_OPTIONAL);
    table_add_column(table, "of", COLUMN_NAME);
    table_add_column(table, "", COLUMN_REMARK);
    VECTOR_EACH(&runs->figures, figure) {
        if (figure->values.count > 0)
            add_row(table, figure, runs->count > 1);
    }
}

/* The figure of `runs` that can be compared with `figure`, or NULL. */
static const struct stat_figure *counterpart(const struct stat_runs *runs,
                                             const struct stat_figure *figure)
{
    VECTOR_EACH(&runs->figures, other) {
        if (figure->values.count > 0 && other->values.count > 0 &&
            strcmp(other->name, figure->name) == 0)
            return other;
    }
    return NULL;
}

static void fill_comparison(struct table *table, const struct stat_runs commands[2])
{
    table_add_column(table, "before", COLUMN_NUMBER);
    table_add_column(table, "after", COLUMN_NUMBER);
    table_add_column(table, "change", COLUMN_NUMBER);
    table_add_column(table, "median of", COLUMN_NAME);
    table_add_column(table, "", COLUMN_REMARK);
    VECTOR_EACH(&commands[1].figures, after) {
        const struct stat_figure *before = counterpart(&commands[0], after);
        if (!before)
            continue;
        double medians[] = { stat_spread_of(before).median, stat_spread_of(after).median };
        bool differs = stat_differs(before, after);
        add_value(table, STYLE_PLAIN, before, medians[0]);
        add_value(table, STYLE_PLAIN, after, medians[1]);
        if (medians[0] > 0 && medians[0] != medians[1])
            table_add_format(table, differs ? STYLE_BOLD : STYLE_DIM, "%s%+.1f%%",
                             differs ? "" : "~", 100 * (medians[1] / medians[0] - 1));
        else
            table_add(table, STYLE_DIM, "");
        add_name(table, after);
    }
}

static struct buffer command_of(const struct stat_runs *runs)
{
    struct buffer command = { 0 };
    for (char *const *word = runs->words; *word; word++) {
        buffer_add_string(&command, word == runs->words ? "" : " ");
        escape_shell(&command, *word);
    }
    struct buffer masked = { 0 };
    size_t capacity = command.size * strlen(SECRETS_MASK) + 1;
    struct text text = text_over(buffer_reserve(&masked, capacity), capacity);
    secrets_mask(&text, buffer_string(&command));
    buffer_resize(&masked, text.size);
    buffer_free(&command);
    return masked;
}

/* One line of names, and then one explanation for each reason. */
static void explain_unavailable(const struct terminal *terminal, const struct stat_runs *runs)
{
    struct buffer names = { 0 };
    VECTOR_EACH(&runs->figures, figure) {
        if (figure->values.count == 0)
            buffer_format(&names, "%s%s", names.size ? ", " : "", figure->title);
    }
    if (names.size)
        terminal_say(terminal, STYLE_DIM, "unavailable: %s", buffer_string(&names));
    buffer_free(&names);
    VECTOR_EACH(&runs->figures, figure) {
        bool is_first = figure->values.count == 0;
        for (const struct stat_figure *other = runs->figures.items; other < figure; other++)
            is_first &= other->values.count > 0 || other->lack != figure->lack;
        if (is_first)
            terminal_say(terminal, STYLE_DIM, "Cause: %s.", figure->explanation);
    }
}

static void print_heading(const struct terminal *terminal, const char *role,
                          const struct stat_runs *runs)
{
    struct buffer heading = command_of(runs);
    buffer_format(&heading, ": %s run%s", units_count((int64_t)runs->count).text,
                  runs->count == 1 ? "" : "s");
    if (runs->count < runs->wanted_count)
        buffer_format(&heading, " of %s, stopped by a signal",
                      units_count((int64_t)runs->wanted_count).text);
    if (runs->failed_count > 0 && runs->failed_count < runs->count)
        buffer_format(&heading, ", %zu failed, the last with", runs->failed_count);
    else
        buffer_add_byte(&heading, ',');
    terminal_say(terminal, runs->status ? STYLE_YELLOW : STYLE_BOLD, "%s%s exit status %d", role,
                 buffer_string(&heading), runs->status);
    buffer_free(&heading);
}

void stat_print(const struct terminal *terminal, const struct stat_runs *commands, size_t count)
{
    for (size_t i = 0; i < count; i++)
        print_heading(terminal, count == 1 ? "" : i ? "after: " : "before: ", &commands[i]);
    struct table table = { 0 };
    (count == 1 ? fill_table : fill_comparison)(&table, commands);
    table_print(&table, terminal);
    if (count > 1)
        terminal_say(terminal, STYLE_DIM,
                     "~ marks a change that noise could give; more runs (-r) tell smaller ones.");
    explain_unavailable(terminal, &commands[count - 1]);
    if (commands->shares_input)
        terminal_say(
            terminal, STYLE_YELLOW,
            "The runs shared one pipe as their input, so the later ones may have had none; "
            "redirect it from a file, which each run reads from the start.");
}

static void add_number(struct buffer *json, const char *key, const struct stat_figure *figure,
                       double value)
{
    if (is_fraction(figure))
        json_add_real(json, key, value);
    else
        json_add_integer(json, key, llround(value));
}

static void add_measured(struct buffer *json, const struct stat_figure *figure)
{
    struct stat_spread spread = stat_spread_of(figure);
    add_number(json, "median", figure, spread.median);
    add_number(json, "min", figure, spread.least);
    add_number(json, "max", figure, spread.most);
    add_number(json, "deviation", figure, spread.deviation);
    json_add_bool(json, "user_only", figure->is_user_only);
    json_add_bool(json, "estimated", figure->is_estimated);
    json_open_array(json, "values");
    VECTOR_EACH(&figure->values, value)
        add_number(json, NULL, figure, *value);
    json_close_array(json);
}

/* `before` may be NULL. */
static void add_runs(struct buffer *json, const struct stat_runs *runs,
                     const struct stat_runs *before)
{
    struct buffer command = command_of(runs);
    json_add_text(json, "command", buffer_string(&command));
    json_add_integer(json, "runs", (int64_t)runs->count);
    json_add_integer(json, "failed_runs", (int64_t)runs->failed_count);
    json_add_integer(json, "exit_status", runs->status);
    json_add_integer(json, "page_bytes", sysconf(_SC_PAGESIZE));
    json_open_array(json, "metrics");
    VECTOR_EACH(&runs->figures, figure) {
        json_open_object(json, NULL);
        json_add_text(json, "name", figure->name);
        json_add_text(json, "unit", figure->unit);
        json_add_bool(json, "available", figure->values.count > 0);
        if (figure->values.count > 0)
            add_measured(json, figure);
        else
            json_add_text(json, "reason", figure->explanation);
        const struct stat_figure *earlier = before ? counterpart(before, figure) : NULL;
        if (earlier)
            json_add_bool(json, "significant", stat_differs(earlier, figure));
        json_close_object(json);
    }
    json_close_array(json);
    buffer_free(&command);
}

void stat_print_json(FILE *stream, const struct stat_runs *commands, size_t count)
{
    struct buffer json = { 0 };
    json_open_object(&json, NULL);
    add_runs(&json, &commands[count - 1], count > 1 ? commands : NULL);
    if (count > 1) {
        json_open_object(&json, "before");
        add_runs(&json, commands, NULL);
        json_close_object(&json);
    }
    json_close_object(&json);
    json_print(&json, stream);
}
