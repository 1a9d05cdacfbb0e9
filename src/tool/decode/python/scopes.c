#include "tool/decode/python/scopes.h"

#include <ctype.h>
#include <string.h>

#include "tool/util/buffer.h"

enum { MAX_NESTING = 100 }; /* as in Python */

struct scanner {
    const char *next;
    uint32_t line;
};

static void advance(struct scanner *scanner)
{
    scanner->line += *scanner->next == '\n';
    scanner->next += *scanner->next != '\0';
}

/* With the character that a backslash escapes. */
static void advance_in_code(struct scanner *scanner)
{
    if (*scanner->next == '\\')
        scanner->next += 1 + (scanner->next[1] == '\r');
    advance(scanner);
}

static void skip_string(struct scanner *scanner)
{
    const char *quote = scanner->next;
    size_t size = quote[1] == *quote && quote[2] == *quote ? 3 : 1;
    scanner->next += size;
    while (*scanner->next && strncmp(scanner->next, quote, size) != 0)
        advance_in_code(scanner);
    scanner->next += *scanner->next ? size : 0;
}

static void skip_statement(struct scanner *scanner)
{
    for (int depth = 0; *scanner->next && (*scanner->next != '\n' || depth > 0);) {
        char character = *scanner->next;
        depth += !!strchr("([{", character) - !!strchr(")]}", character);
        if (character == '#')
            scanner->next += strcspn(scanner->next, "\n");
        else if (character == '"' || character == '\'')
            skip_string(scanner);
        else
            advance_in_code(scanner);
    }
    advance(scanner);
}

static bool take_keyword(const char **text, const char *keyword)
{
    size_t size = strlen(keyword);
    if (strncmp(*text, keyword, size) != 0 || !isblank((unsigned char)(*text)[size]))
        return false;
    *text += size + strspn(*text + size, " \t");
    return true;
}

static void read_definition(struct statement *statement, const char *text)
{
    statement->is_decorator = *text == '@';
    take_keyword(&text, "async");
    statement->is_class = take_keyword(&text, "class");
    if (statement->is_class || take_keyword(&text, "def")) {
        statement->name = text;
        statement->name_size = strcspn(text, "(: \t\\\r\n");
    }
}

struct scopes scopes_parse(const char *text)
{
    struct scopes scopes = { 0 };
    uint32_t parent = 0;
    for (struct scanner scanner = { text, 1 }; *scanner.next; skip_statement(&scanner)) {
        struct statement statement = { .line = scanner.line,
                                       .indent = (uint32_t)strspn(scanner.next, " \t") };
        const char *start = scanner.next + statement.indent;
        if (strchr("#\r\n\f", *start))
            continue;
        while (parent && scopes.statements.items[parent - 1].indent >= statement.indent)
            parent = scopes.statements.items[parent - 1].parent;
        statement.parent = parent;
        read_definition(&statement, start);
        size_t index = VECTOR_PUSH(&scopes.statements, statement);
        parent = statement.name ? (uint32_t)index + 1 : parent;
    }
    return scopes;
}

/* The last that begins at or before the line. */
static const struct statement *statement_at(const struct scopes *scopes, uint32_t line)
{
    size_t low = 0;
    for (size_t high = scopes->statements.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (scopes->statements.items[middle].line <= line)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &scopes->statements.items[low - 1] : NULL;
}

/* The def or class that the code lies in, plus one. A definition begins with its decorators. */
static uint32_t find_parent(const struct scopes *scopes, const char *name, uint32_t line)
{
    const struct statement *statement = statement_at(scopes, line);
    if (!statement || strcmp(name, "<module>") == 0)
        return 0;
    if (*name == '<')
        return statement->parent;
    while (statement->is_decorator &&
           statement + 1 < scopes->statements.items + scopes->statements.count)
        statement++;
    bool is_same = statement->name && statement->name_size == strlen(name) &&
                   memcmp(statement->name, name, statement->name_size) == 0;
    return is_same ? statement->parent : 0;
}

char *scopes_qualify(const struct scopes *scopes, const char *name, uint32_t line)
{
    const struct statement *outer[MAX_NESTING];
    size_t count = 0;
    for (uint32_t parent = find_parent(scopes, name, line); parent && count < MAX_NESTING;
         parent = outer[count++]->parent)
        outer[count] = &scopes->statements.items[parent - 1];
    struct buffer text = { 0 };
    while (count-- > 0) {
        buffer_add(&text, outer[count]->name, outer[count]->name_size);
        buffer_add_string(&text, outer[count]->is_class ? "." : ".<locals>.");
    }
    buffer_format(&text, "%s", name);
    return text.bytes;
}
