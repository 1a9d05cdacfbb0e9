#include "tool/decode/jit/v8_names.h"

#include <stdlib.h>
#include <string.h>

#include "tool/util/text.h"

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_javascript(const char *name)
{
    static const char *const tags[] = { "JS:", "LazyCompile:", "Function:", "Script:", "Eval:" };
    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        if (starts_with(name, tags[i]))
            return true;
    }
    return false;
}

/* The colon of the ":DIGITS" that ends at `end`, or NULL. */
static const char *number_before(const char *name, const char *end)
{
    const char *start = end;
    while (start > name && text_is_digit(start[-1]))
        start--;
    return start < end && start > name && start[-1] == ':' ? start - 1 : NULL;
}

struct v8_place v8_place_in_name(const char *name)
{
    const char *column = is_javascript(name) ? number_before(name, name + strlen(name)) : NULL;
    const char *line = column ? number_before(name, column) : NULL;
    /* Both a getter's name and a path may hold spaces. */
    const char *space = NULL;
    for (const char *next = name; line && (next = memchr(next, ' ', line - next)); next++) {
        space = next;
        if (next[1] == '/' || v8_scheme_size(next + 1))
            break;
    }
    if (!space)
        return (struct v8_place){ 0 };
    return (struct v8_place){ space + 1, line - space - 1, strtoul(line + 1, NULL, 10) };
}

size_t v8_scheme_size(const char *script)
{
    return starts_with(script, "file:///") ? strlen("file://") : 0;
}
