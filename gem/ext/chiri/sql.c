#include "sql.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum token_kind {
    TOKEN_SPACE, /* or a comment */
    TOKEN_LITERAL,
    TOKEN_WORD,
    TOKEN_QUOTED, /* in double quotes, which may be a name or a string */
    TOKEN_OTHER,
    TOKEN_UNSURE, /* where it ends is in doubt, so nothing after it can be shown */
};

struct token {
    enum token_kind kind;
    const char *start;
    const char *end;
};

struct scanner {
    const char *end;
    enum sql_dialect dialect;
};

/* Not <ctype.h>'s, which follow the program's locale. */
static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static char to_upper(char byte)
{
    return byte >= 'a' && byte <= 'z' ? (char)(byte - 'a' + 'A') : byte;
}

static bool is_in_word(char byte)
{
    return (to_upper(byte) >= 'A' && to_upper(byte) <= 'Z') || is_digit(byte) || byte == '_' ||
           (byte & 0x80);
}

static bool is_one_of(char byte, const char *bytes)
{
    return byte && strchr(bytes, byte);
}

/* `words` are in upper case, each with a space after it. */
static bool is_word_of(struct token token, const char *words)
{
    size_t size = (size_t)(token.end - token.start);
    for (; token.kind == TOKEN_WORD && *words; words = strchr(words, ' ') + 1) {
        size_t same = 0;
        while (same < size && to_upper(token.start[same]) == words[same])
            same++;
        if (same == size && words[size] == ' ')
            return true;
    }
    return false;
}

static char byte_at(const struct scanner *scanner, const char *place)
{
    return place < scanner->end ? *place : '\0';
}

static const char *after_word(const struct scanner *scanner, const char *next)
{
    while (is_in_word(byte_at(scanner, next)))
        next++;
    return next;
}

static const char *after_text(const struct scanner *scanner, const char *next, const char *text,
                              size_t size)
{
    const char *found = memmem(next, (size_t)(scanner->end - next), text, size);
    return found ? found + size : scanner->end;
}

static const char *after_block_comment(const struct scanner *scanner, const char *next)
{
    if (scanner->dialect == SQL_SQLITE || scanner->dialect == SQL_MYSQL)
        return after_text(scanner, next + 2, "*/", 2);
    for (size_t depth = 0; next < scanner->end; next++) {
        if (*next == '/' && byte_at(scanner, next + 1) == '*')
            depth++, next++;
        else if (*next == '*' && byte_at(scanner, next + 1) == '/' && (next++, --depth == 0))
            return next + 1;
    }
    return scanner->end;
}

/* Whether a backslash escapes a quote is a setting of MySQL's, so where a string could end at that
 * quote, nobody knows. */
static struct token scan_quoted(const struct scanner *scanner, struct token token, const char *open,
                                bool has_escapes)
{
    bool may_have_escapes = scanner->dialect == SQL_MYSQL || scanner->dialect == SQL_UNKNOWN;
    may_have_escapes &= *open != '`';
    for (const char *next = open + 1; next < scanner->end; next++) {
        if (*next == '\\' && (has_escapes || may_have_escapes)) {
            if (!has_escapes && byte_at(scanner, next + 1) == *open &&
                !is_in_word(byte_at(scanner, next + 2)))
                break;
            next++;
        } else if (*next == *open && byte_at(scanner, ++next) != *open) {
            token.end = next;
            return token;
        }
    }
    return (struct token){ TOKEN_UNSURE, token.start, scanner->end };
}

static const char *after_number(const struct scanner *scanner, const char *next)
{
    for (next++; next < scanner->end; next++) {
        bool is_exponent_sign = is_one_of(*next, "+-") && to_upper(next[-1]) == 'E' &&
                                is_digit(byte_at(scanner, next + 1));
        if (!is_in_word(*next) && *next != '.' && !is_exponent_sign)
            break;
    }
    return next;
}

/* A parameter such as $1, or a string between two of $tag$. */
static struct token scan_dollar(const struct scanner *scanner, const char *start)
{
    const char *end = after_word(scanner, start + 1);
    if (!is_digit(byte_at(scanner, start + 1)) && byte_at(scanner, end) == '$')
        end = after_text(scanner, end + 1, start, (size_t)(end + 1 - start));
    return (struct token){ TOKEN_LITERAL, start, end };
}

/* A string may have a prefix, as in E'a', x'00', U&'a' and _utf8'a'. */
static struct token scan_word(const struct scanner *scanner, const char *start)
{
    struct token word = { TOKEN_WORD, start, start };
    do
        word.end = after_word(scanner, word.end + 1);
    while (byte_at(scanner, word.end) == '$');
    const char *quote = word.end + (is_word_of(word, "U ") && byte_at(scanner, word.end) == '&');
    if (byte_at(scanner, quote) == '\'' && (is_word_of(word, "E N X B U ") || *start == '_'))
        return scan_quoted(scanner, (struct token){ TOKEN_LITERAL, start }, quote,
                           is_word_of(word, "E "));
    if (is_word_of(word, "TRUE FALSE "))
        word.kind = TOKEN_LITERAL;
    return word;
}

static struct token scan(const struct scanner *scanner, const char *start)
{
    enum sql_dialect dialect = scanner->dialect;
    char second = byte_at(scanner, start + 1);
    if ((unsigned char)*start <= ' ')
        return (struct token){ TOKEN_SPACE, start, start + 1 };
    if ((*start == '-' && second == '-' &&
         (dialect != SQL_MYSQL || (unsigned char)byte_at(scanner, start + 2) <= ' ')) ||
        (*start == '#' && dialect == SQL_MYSQL))
        return (struct token){ TOKEN_SPACE, start, after_text(scanner, start, "\n", 1) };
    /* Some dialects have [it's] as a name, or q'[it's]' as a string. */
    if (dialect == SQL_UNKNOWN &&
        (is_one_of(*start, "#[") || (to_upper(*start) == 'Q' && second == '\'')))
        return (struct token){ TOKEN_UNSURE, start, scanner->end };
    if (*start == '/' && second == '*')
        return (struct token){ TOKEN_SPACE, start, after_block_comment(scanner, start) };
    if (is_one_of(*start, "'\"`")) {
        enum token_kind kind = *start == '\''  ? TOKEN_LITERAL
                               : *start == '"' ? TOKEN_QUOTED
                                               : TOKEN_WORD;
        return scan_quoted(scanner, (struct token){ kind, start }, start, false);
    }
    if (*start == '[' && dialect == SQL_SQLITE)
        return (struct token){ TOKEN_WORD, start, after_text(scanner, start, "]", 1) };
    if (is_digit(*start) || (*start == '.' && is_digit(second)) ||
        (*start == '?' && is_digit(second)))
        return (struct token){ TOKEN_LITERAL, start, after_number(scanner, start) };
    if (*start == '$')
        return scan_dollar(scanner, start);
    if (is_in_word(*start))
        return scan_word(scanner, start);
    return (struct token){ *start == '?' ? TOKEN_LITERAL : TOKEN_OTHER, start, start + 1 };
}

/* Never longer than the statement, but for the mark of a cut. */
struct output {
    char *bytes;
    size_t size;
    struct token previous; /* but for spaces */
    bool has_space;        /* since then */
    bool is_in_columns;    /* of an INSERT */
    bool is_in_assignments;
};

static char next_sign(const struct scanner *scanner, const char *next)
{
    while (next < scanner->end && (unsigned char)*next <= ' ')
        next++;
    return byte_at(scanner, next);
}

/* To MySQL it is a string. To SQLite it is one too, unless there is such a column, so it is kept
 * only where no string can stand. */
static bool is_name(const struct scanner *scanner, const struct output *output, struct token quoted)
{
    char before = output->size ? output->bytes[output->size - 1] : '\0';
    char after = next_sign(scanner, quoted.end);
    if (scanner->dialect == SQL_POSTGRESQL || before == '.' || byte_at(scanner, quoted.end) == '.')
        return true;
    return scanner->dialect != SQL_MYSQL &&
           (is_word_of(output->previous, "FROM JOIN INTO UPDATE TABLE AS INDEX RETURNING ") ||
            output->is_in_columns ||
            (output->is_in_assignments && after == '=' &&
             (before == ',' || is_word_of(output->previous, "SET "))));
}

static void add(struct output *output, const char *bytes, size_t size)
{
    if (output->has_space && output->size)
        output->bytes[output->size++] = ' ';
    memcpy(output->bytes + output->size, bytes, size);
    output->size += size;
}

/* Where `ending` begins, if the first `size` bytes end with it, whatever their spaces; or NULL. */
static const char *find_ending(const struct output *output, size_t size, const char *ending)
{
    for (size_t left = strlen(ending); left > 0; left--) {
        size -= size > 0 && output->bytes[size - 1] == ' ';
        if (size == 0 || output->bytes[--size] != ending[left - 1])
            return NULL;
    }
    return output->bytes + size;
}

/* Cuts the output after the first `kept` bytes of `ending`, if that is how it ends. */
static bool shorten(struct output *output, const char *ending, size_t kept)
{
    const char *start = find_ending(output, output->size, ending);
    for (size_t left = kept; start && left > 0; start++)
        left -= *start != ' ';
    if (start)
        output->size = (size_t)(start - output->bytes);
    return start != NULL;
}

/* A sign belongs to its number unless a value stands before it. */
static bool is_sign(const struct scanner *scanner, const struct output *output, struct token token)
{
    struct token previous = output->previous;
    char second = byte_at(scanner, token.end);
    return token.kind == TOKEN_OTHER && is_one_of(*token.start, "+-") &&
           (is_digit(second) || second == '.') &&
           ((previous.kind == TOKEN_OTHER && !is_one_of(*previous.start, ")]")) ||
            is_word_of(previous, "SELECT AND OR BETWEEN WHEN THEN ELSE LIMIT OFFSET "));
}

static void add_token(const struct scanner *scanner, struct output *output, struct token token)
{
    if ((token.kind == TOKEN_QUOTED && !is_name(scanner, output, token)) ||
        (is_word_of(token, "NULL ") && !is_word_of(output->previous, "IS NOT ")))
        token.kind = TOKEN_LITERAL;
    if (token.kind == TOKEN_UNSURE) {
        add(output, "? ...", strlen("? ..."));
    } else if (token.kind == TOKEN_LITERAL) {
        add(output, "?", 1);
    } else {
        add(output, token.start, (size_t)(token.end - token.start));
    }
    if (token.kind == TOKEN_OTHER && is_one_of(*token.start, ")]"))
        shorten(output, "(?),(?)", strlen("(?)"));
    else if (token.kind == TOKEN_LITERAL && !shorten(output, "(?,?", strlen("(?")))
        shorten(output, "[?,?", strlen("[?"));
    if (is_word_of(token, "INTO SET VALUES SELECT WHERE ") || *token.start == ')') {
        output->is_in_columns = is_word_of(token, "INTO ");
        output->is_in_assignments = is_word_of(token, "SET ");
    }
    /* Inside a call or a list, `, "a" =` compares. */
    output->is_in_assignments &= *token.start != '(';
    output->previous = token;
    output->has_space = false;
}

/* The end of a statement tells most about it. */
static void copy_ends(const struct output *output, char name[static SQL_LONGEST_NAME + 1])
{
    enum { HEAD_BYTES = 500, TAIL_BYTES = SQL_LONGEST_NAME - HEAD_BYTES - sizeof " ... " };
    const char *bytes = output->bytes;
    size_t head = output->size, tail = output->size;
    if (output->size > SQL_LONGEST_NAME) {
        for (head = HEAD_BYTES; head > 0 && (bytes[head] & 0xc0) == 0x80;)
            head--;
        for (tail = output->size - TAIL_BYTES; tail < output->size && (bytes[tail] & 0xc0) == 0x80;)
            tail++;
    }
    char *next = mempcpy(name, bytes, head);
    if (head < tail)
        next = stpcpy(next, " ... ");
    *(char *)mempcpy(next, bytes + tail, output->size - tail) = '\0';
}

void sql_remove_literals(const char *statement, size_t size, enum sql_dialect dialect,
                         char name[static SQL_LONGEST_NAME + 1])
{
    struct scanner scanner = { statement + size, dialect };
    struct output output = { .bytes = malloc(size + sizeof " ? ...") };
    for (const char *next = statement; output.bytes && next < scanner.end;) {
        struct token token = scan(&scanner, next);
        if (token.kind == TOKEN_SPACE)
            output.has_space = true;
        else if (!is_sign(&scanner, &output, token))
            add_token(&scanner, &output, token);
        next = token.end;
    }
    if (output.size)
        copy_ends(&output, name);
    else
        memcpy(name, "?", sizeof "?");
    free(output.bytes);
}

enum sql_dialect sql_dialect_of(const char *adapter)
{
    static const struct {
        const char *part;
        enum sql_dialect dialect;
    } adapters[] = {
        { "sqlite", SQL_SQLITE },        { "postg", SQL_POSTGRESQL },
        { "cockroach", SQL_POSTGRESQL }, { "redshift", SQL_POSTGRESQL },
        { "mysql", SQL_MYSQL },          { "trilogy", SQL_MYSQL },
    };
    for (size_t i = 0; i < sizeof adapters / sizeof *adapters; i++) {
        if (strcasestr(adapter, adapters[i].part))
            return adapters[i].dialect;
    }
    return SQL_UNKNOWN;
}
