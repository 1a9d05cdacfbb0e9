#include "tool/util/terminal.h"

#include <langinfo.h>
#include <locale.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "tool/util/escape.h"

enum { FEWEST_COLUMNS = 20, USUAL_COLUMNS = 80 };

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool locale_is_unicode(void)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);
    bool is_unicode = locale && strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;
    if (locale)
        freelocale(locale);
    return is_unicode;
}

struct terminal terminal_of(FILE *stream)
{
    struct terminal terminal = { .stream = stream, .has_unicode = locale_is_unicode() };
    if (isatty(fileno(stream))) {
        struct winsize size = { 0 };
        ioctl(fileno(stream), TIOCGWINSZ, &size);
        terminal.columns = size.ws_col ? size.ws_col : USUAL_COLUMNS;
        const char *kind = setting("TERM");
        terminal.has_colour = !setting("NO_COLOR") && !(kind && strcmp(kind, "dumb") == 0);
    }
    const char *columns = setting("COLUMNS");
    long asked = columns ? strtol(columns, NULL, 10) : 0;
    if (asked > 0)
        terminal.columns = asked;
    if (terminal.columns)
        terminal.columns = GREATER(terminal.columns, FEWEST_COLUMNS);
    return terminal;
}

const char *terminal_style(const struct terminal *terminal, enum style style)
{
    static const char *const sequences[] = {
        [STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m",    [STYLE_DIM] = "\033[2m",
        [STYLE_RED] = "\033[31m",  [STYLE_YELLOW] = "\033[33m", [STYLE_GREEN] = "\033[32m",
        [STYLE_CYAN] = "\033[36m",
    };
    return terminal->has_colour ? sequences[style] : "";
}

/* Steps over one character and returns its columns. */
static size_t step(const char **text)
{
    static locale_t unicode;
    uint32_t character;
    size_t length = utf8_decode(*text, &character);
    *text += GREATER(length, 1);
    if (length <= 1)
        return 1;
    unicode = unicode ? unicode : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t previous = uselocale(unicode);
    int width = wcwidth((wchar_t)character);
    uselocale(previous);
    return width < 0 ? 1 : width;
}

size_t terminal_width(const char *text)
{
    size_t width = 0;
    while (*text)
        width += step(&text);
    return width;
}

static const char *ellipsis(const struct terminal *terminal)
{
    return terminal->has_unicode ? "…" : "..";
}

/* Replaces what stands between the outermost brackets that follow a word, as in vector<int>. */
static void fold_brackets(const struct terminal *terminal, struct buffer *text, char open,
                          char close)
{
    struct buffer folded = { 0 };
    const char *start = NULL;
    size_t depth = 0;
    for (const char *next = buffer_string(text); *next; next++) {
        bool follows_word = next > text->bytes && !strchr(" :#<(", next[-1]);
        if (depth == 0)
            buffer_add_byte(&folded, *next);
        if (*next == open && (depth > 0 || follows_word) && depth++ == 0)
            start = next + 1;
        if (*next != close || depth == 0 || --depth > 0)
            continue;
        if (next - start > 3)
            buffer_format(&folded, "%s%c", ellipsis(terminal), close);
        else
            buffer_add(&folded, start, next + 1 - start);
    }
    if (depth > 0)
        buffer_add_string(&folded, start);
    buffer_free(text);
    *text = folded;
}

static void drop_middle(const struct terminal *terminal, struct buffer *output, const char *text,
                        size_t columns)
{
    size_t left = terminal_width(text);
    if (left <= columns) {
        buffer_add_string(output, text);
        return;
    }
    size_t room = columns - LESSER(columns, terminal_width(ellipsis(terminal)));
    const char *rest = text;
    size_t head = 0;
    while (head < room / 3)
        head += step(&rest);
    buffer_add(output, text, rest - text);
    buffer_add_string(output, ellipsis(terminal));
    for (left -= head; *rest && head + left > room;)
        left -= step(&rest);
    buffer_add_string(output, rest);
}

void terminal_fit(const struct terminal *terminal, struct buffer *output, const char *text,
                  size_t columns)
{
    struct buffer shorter = { 0 };
    buffer_add_string(&shorter, text);
    if (terminal_width(text) > columns)
        fold_brackets(terminal, &shorter, '<', '>');
    if (terminal_width(buffer_string(&shorter)) > columns)
        fold_brackets(terminal, &shorter, '(', ')');
    drop_middle(terminal, output, buffer_string(&shorter), columns);
    buffer_free(&shorter);
}

/* The end of the line that starts at `text`. A word that is too long gets a line of its own. */
static const char *end_of_line(const char *text, size_t columns)
{
    const char *end = NULL;
    for (size_t width = 0; width <= columns || !end; width += step(&text)) {
        if (!*text)
            return text;
        end = *text == ' ' ? text : end;
    }
    return end;
}

/* The stream stands at column `indent`. */
static void print_wrapped(const struct terminal *terminal, enum style style, size_t indent,
                          const char *raw)
{
    struct buffer text = { 0 };
    escape_plain(&text, raw);
    for (const char *line = buffer_string(&text);;) {
        const char *end = terminal->columns > indent ? end_of_line(line, terminal->columns - indent)
                                                     : line + strlen(line);
        fprintf(terminal->stream, "%s%.*s%s\n", style ? terminal_style(terminal, style) : "",
                (int)(end - line), line, style ? terminal_style(terminal, STYLE_PLAIN) : "");
        line = end + strspn(end, " ");
        if (!*line)
            break;
        fprintf(terminal->stream, "%*s", (int)indent, "");
    }
    buffer_free(&text);
}

void terminal_say(const struct terminal *terminal, enum style style, const char *format, ...)
{
    struct buffer text = { 0 };
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    print_wrapped(terminal, style, 0, buffer_string(&text));
    buffer_free(&text);
}

void terminal_say_titled(const struct terminal *terminal, enum style title_style, const char *title,
                         size_t title_columns, const char *text)
{
    fprintf(terminal->stream, "%s%-*s%s", terminal_style(terminal, title_style), (int)title_columns,
            title, terminal_style(terminal, STYLE_PLAIN));
    print_wrapped(terminal, STYLE_PLAIN, title_columns, text);
}
