#include "tool/cli/top_screen.h"

#include <string.h>

#include "tool/cli/screen.h"
#include "tool/model/facts.h"
#include "tool/store/store.h"
#include "tool/util/escape.h"
#include "tool/util/units.h"
#include "tool/views/report.h"
#include "tool/views/top.h"

enum {
    HEADING_ROWS = 2,
    FOOTER_ROWS = 2,
    /* From this height on, a third of the screen shows lines beneath the functions. */
    FEWEST_ROWS_FOR_LINES = 16,
    LONGEST_SPAN_SECONDS = 60,
};

#define KEYS "q quit  s sort  / filter  f frames  b by  c callers  p pause  +- time  w save"

static void set_text(struct buffer *buffer, const char *text)
{
    buffer_free(buffer);
    buffer_add_string(buffer, text);
}

static bool select_shown(struct top_screen *top, struct error *error)
{
    profile_free(top->shown);
    top->shown = top->sum ? selection_derive(top->sum, &top->selection, error) : NULL;
    return top->shown || !top->sum;
}

bool top_screen_update(struct top_screen *top, struct error *error)
{
    if (top->is_paused || top->recent->windows.count == 0)
        return true;
    profile_free(top->shown);
    profile_free(top->sum);
    top->shown = NULL;
    top->sum = recent_windows_sum(top->recent, top->span_ns, error);
    if (!top->sum)
        return false;
    buffer_free(&top->warning);
    VECTOR_EACH(&top->sum->notes, note) {
        if (note->level == NOTE_WARNING)
            set_text(&top->warning, profile_string(top->sum, note->text));
    }
    return select_shown(top, error);
}

/* Views print to a stream, and this takes their lines to the screen. */
struct page {
    struct terminal terminal;
    char *text;
    size_t size;
};

static void open_page(struct page *page)
{
    page->terminal = terminal_of(stdout);
    page->terminal.has_colour = false;
    page->terminal.columns = screen_columns();
    page->terminal.stream = open_memstream(&page->text, &page->size);
    if (!page->terminal.stream)
        memory_exhausted();
}

struct pane {
    size_t top;
    size_t height;
    size_t skipped_lines;
    size_t marked_line; /* 0: none */
};

/* The first line is the title. Returns the number of lines. */
static size_t put_page(struct page *page, struct pane pane)
{
    fclose(page->terminal.stream);
    size_t count = 0;
    for (char *rest = page->text; rest && *rest; count++) {
        const char *line = strsep(&rest, "\n");
        enum screen_style style = count == 0                  ? SCREEN_BOLD
                                  : count == pane.marked_line ? SCREEN_REVERSE
                                                              : SCREEN_PLAIN;
        if (count >= pane.skipped_lines && count - pane.skipped_lines < pane.height)
            screen_put(pane.top + count - pane.skipped_lines, style, line);
    }
    free(page->text);
    return count;
}

static void put_escaped(size_t row, enum screen_style style, const char *text)
{
    struct buffer plain = { 0 };
    escape_plain(&plain, text);
    screen_put(row, style, buffer_string(&plain));
    buffer_free(&plain);
}

/* While a filter is being typed it is often no valid pattern, and then keeps all rows. */
static struct ranking rank(const struct top_screen *top, enum grouping_kind kind)
{
    struct ranking ranking = top_rank(top->shown, kind, top->order);
    if (top->filter.size)
        top_filter_rows(&ranking, top->shown, top->filter.bytes, &(struct error){ 0 });
    return ranking;
}

static void find_cursor(struct top_screen *top, const struct ranking *ranking)
{
    /* Several functions may have one name. */
    bool is_there =
        top->cursor < ranking->rows.count &&
        strcmp(ranking->rows.items[top->cursor].name, buffer_string(&top->cursor_name)) == 0;
    for (size_t i = 0; !is_there && top->cursor_name.size && i < ranking->rows.count; i++) {
        is_there = strcmp(ranking->rows.items[i].name, top->cursor_name.bytes) == 0;
        top->cursor = is_there ? i : top->cursor;
    }
    top->cursor = ranking->rows.count ? LESSER(top->cursor, ranking->rows.count - 1) : 0;
}

static void draw_table(struct top_screen *top, enum grouping_kind kind, struct pane pane)
{
    struct ranking ranking = rank(top, kind);
    size_t count = GREATER(pane.height, 2) - 1;
    size_t first = 0;
    if (kind == top->kind) {
        find_cursor(top, &ranking);
        top->first_row = LESSER(top->first_row, top->cursor);
        first = top->first_row = GREATER(top->first_row + count, top->cursor + 1) - count;
        pane.marked_line = top->cursor - first + 1;
    }
    struct page page;
    open_page(&page);
    top_print_rows(&page.terminal, top->shown, &ranking, first, count);
    put_page(&page, pane);
    ranking_free(&ranking);
}

static void draw_callers(struct top_screen *top, struct pane pane)
{
    struct buffer pattern = { 0 };
    buffer_add_byte(&pattern, '^');
    for (const char *next = top->callers_of.bytes; *next; next++)
        buffer_format(&pattern, "%s%c", strchr("\\^$.|?*+()[{", *next) ? "\\" : "", *next);
    buffer_add_byte(&pattern, '$');
    struct report_options options = {
        .shape = REPORT_PEEK, .has_key = true, .limit = REPORT_EVERY_ROW, .peek = pattern.bytes
    };
    struct page page;
    open_page(&page);
    if (!report_print(&page.terminal, top->shown, &options, &(struct error){ 0 }))
        terminal_say(&page.terminal, STYLE_PLAIN, "%s has not run in this time.",
                     top->callers_of.bytes);
    pane.skipped_lines = top->first_row;
    size_t count = put_page(&page, pane);
    top->first_row = LESSER(top->first_row, count - 1);
    buffer_free(&pattern);
}

static void draw_settings(const struct top_screen *top)
{
    struct buffer text = { 0 };
    if (top->callers_of.size)
        buffer_add_string(&text, "callers and callees; Esc goes back");
    else
        buffer_format(&text, "sorted by %s", top->order == RANK_BY_SELF ? "self" : "total");
    buffer_format(&text, ", frames: %s", selection_frames_word(top->selection.frames));
    if (top->filter.size && !top->callers_of.size)
        buffer_format(&text, ", filter: %s", top->filter.bytes);
    buffer_add_string(&text, top->is_paused ? ", paused" : "");
    put_escaped(1, SCREEN_PLAIN, text.bytes);
    buffer_free(&text);
}

static void draw_tables(struct top_screen *top)
{
    struct page page;
    open_page(&page);
    top_print_heading(&page.terminal, top->shown);
    put_page(&page, (struct pane){ .height = 1 });
    draw_settings(top);
    size_t height = screen_rows() - LESSER(screen_rows(), HEADING_ROWS + FOOTER_ROWS);
    struct pane upper = { .top = HEADING_ROWS, .height = height };
    if (top->callers_of.size) {
        draw_callers(top, upper);
        return;
    }
    size_t lower = top->kind == BY_FUNCTION && height >= FEWEST_ROWS_FOR_LINES ? height / 3 : 0;
    upper.height -= lower + (lower > 0);
    draw_table(top, top->kind, upper);
    if (lower)
        draw_table(top, BY_LINE, (struct pane){ HEADING_ROWS + height - lower, lower });
}

void top_screen_draw(struct top_screen *top)
{
    screen_clear();
    if (top->shown)
        draw_tables(top);
    else
        screen_put(0, SCREEN_BOLD, "Waiting for the first samples");
    size_t rows = screen_rows();
    if (rows > HEADING_ROWS + FOOTER_ROWS) {
        put_escaped(rows - 2, SCREEN_BOLD,
                    buffer_string(top->message.size ? &top->message : &top->warning));
        char *prompt =
            memory_format("filter (a regular expression): %s_", buffer_string(&top->filter));
        put_escaped(rows - 1, SCREEN_REVERSE, top->is_editing_filter ? prompt : KEYS);
        free(prompt);
    }
    screen_show();
}

static void go_to_first_row(struct top_screen *top)
{
    top->cursor = top->first_row = 0;
    buffer_free(&top->cursor_name);
}

static void check_filter(struct top_screen *top)
{
    struct error error;
    if (top->filter.size && top->shown &&
        !top_filter_rows(&(struct ranking){ 0 }, top->shown, top->filter.bytes, &error)) {
        set_text(&top->message, error.message);
        buffer_free(&top->filter);
    }
}

static void edit_filter(struct top_screen *top, int key)
{
    struct buffer *filter = &top->filter;
    if (key == SCREEN_ENTER || key == SCREEN_ESCAPE) {
        top->is_editing_filter = false;
        if (key == SCREEN_ESCAPE)
            buffer_free(filter);
        check_filter(top);
    } else if (key == SCREEN_BACKSPACE && filter->size) {
        size_t size = filter->size - 1;
        while (size > 0 && (filter->bytes[size] & 0xc0) == 0x80)
            size--;
        buffer_resize(filter, size);
    } else if (key >= ' ' && key < SCREEN_UP && key != SCREEN_BACKSPACE) {
        buffer_add_byte(filter, (uint8_t)key);
    }
    go_to_first_row(top);
}

static size_t moved(size_t place, ptrdiff_t steps)
{
    return (size_t)GREATER((ptrdiff_t)place + steps, 0);
}

static void move_cursor(struct top_screen *top, ptrdiff_t steps)
{
    if (top->callers_of.size) {
        top->first_row = moved(top->first_row, steps);
    } else if (top->shown) {
        struct ranking ranking = rank(top, top->kind);
        buffer_free(&top->cursor_name);
        top->cursor = moved(top->cursor, steps);
        find_cursor(top, &ranking);
        if (ranking.rows.count)
            set_text(&top->cursor_name, ranking.rows.items[top->cursor].name);
        ranking_free(&ranking);
    }
}

static void toggle_callers(struct top_screen *top)
{
    top->first_row = 0;
    if (top->callers_of.size || !top->shown) {
        buffer_free(&top->callers_of);
        return;
    }
    struct ranking ranking = rank(top, top->kind);
    find_cursor(top, &ranking);
    function_id function = ranking.rows.count ? ranking.rows.items[top->cursor].function : 0;
    if (function)
        set_text(&top->callers_of,
                 profile_string(top->shown, top->shown->functions.items[function].name));
    else
        set_text(&top->message, "only functions and lines have callers");
    ranking_free(&ranking);
}

static bool has_language(const struct profile *profile, const struct language *language)
{
    VECTOR_EACH(&profile->functions, function) {
        if (language_of_function(function) == language)
            return true;
    }
    return false;
}

/* Mixed, each language that has run, native, all. */
static enum frame_choice next_frames(const struct top_screen *top)
{
    enum frame_choice frames = top->selection.frames;
    if (frames == FRAMES_NATIVE || frames == FRAMES_ALL)
        return frames == FRAMES_NATIVE ? FRAMES_ALL : FRAMES_MIXED;
    for (frames = frames == FRAMES_MIXED ? FRAMES_OF_LANGUAGE : frames + 1;
         top->sum && frames < FRAMES_OF_LANGUAGE + LANGUAGE_COUNT; frames++) {
        if (has_language(top->sum, filters_language(frames)))
            return frames;
    }
    return FRAMES_NATIVE;
}

static void switch_frames(struct top_screen *top)
{
    struct error error;
    top->selection.frames = next_frames(top);
    if (!select_shown(top, &error))
        set_text(&top->message, error.message);
}

static void switch_rows(struct top_screen *top, enum grouping_kind kind)
{
    top->kind = kind > BY_PROCESS ? BY_FUNCTION : kind;
    buffer_free(&top->callers_of);
    go_to_first_row(top);
}

static void change_span(struct top_screen *top, int seconds)
{
    struct error error;
    top->span_ns = LESSER(GREATER(top->span_ns + seconds * NS_PER_SECOND, NS_PER_SECOND),
                          LONGEST_SPAN_SECONDS * NS_PER_SECOND);
    buffer_format(&top->message, "showing up to the last %s", units_time(top->span_ns).text);
    if (!top_screen_update(top, &error))
        set_text(&top->message, error.message);
}

static void save(struct top_screen *top)
{
    struct error error = { "there is nothing to save yet" };
    struct profile *all = top->sum ? recent_windows_sum_all(top->recent, &error) : NULL;
    if (all && store_save(all, top->output, &error))
        buffer_format(&top->message, "saved the last %s as %s",
                      units_time(facts_number(all, FACT_WALL, 0)).text, top->output);
    else
        set_text(&top->message, error.message);
    profile_free(all);
}

static void go_back(struct top_screen *top)
{
    if (top->callers_of.size)
        toggle_callers(top);
    else
        buffer_free(&top->filter);
}

bool top_screen_press(struct top_screen *top, int key)
{
    buffer_free(&top->message);
    if (top->is_editing_filter) {
        edit_filter(top, key);
        return true;
    }
    ptrdiff_t page = (ptrdiff_t)screen_rows() / 2;
    switch (key) {
    case 'q':
        return false;
    case 's':
        top->order = top->order == RANK_BY_SELF ? RANK_BY_TOTAL : RANK_BY_SELF;
        go_to_first_row(top);
        break;
    case '/':
        top->is_editing_filter = true;
        buffer_free(&top->filter);
        switch_rows(top, top->kind);
        break;
    case 'f':
        switch_frames(top);
        break;
    case 'b':
        switch_rows(top, top->kind + 1);
        break;
    case 'l':
        switch_rows(top, top->kind == BY_LINE ? BY_FUNCTION : BY_LINE);
        break;
    case 'c':
    case SCREEN_ENTER:
        toggle_callers(top);
        break;
    case SCREEN_ESCAPE:
        go_back(top);
        break;
    case 'p':
    case ' ':
        top->is_paused = !top->is_paused;
        break;
    case '+':
    case '-':
        change_span(top, key == '+' ? 1 : -1);
        break;
    case 'w':
        save(top);
        break;
    case 'k':
    case SCREEN_UP:
        move_cursor(top, -1);
        break;
    case 'j':
    case SCREEN_DOWN:
        move_cursor(top, 1);
        break;
    case SCREEN_PAGE_UP:
    case SCREEN_PAGE_DOWN:
        move_cursor(top, key == SCREEN_PAGE_UP ? -page : page);
        break;
    case SCREEN_HOME:
        go_to_first_row(top);
        break;
    default:
        break;
    }
    return true;
}

void top_screen_free(struct top_screen *top)
{
    profile_free(top->shown);
    profile_free(top->sum);
    struct buffer *texts[] = { &top->filter, &top->cursor_name, &top->callers_of, &top->message,
                               &top->warning };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_free(texts[i]);
}
