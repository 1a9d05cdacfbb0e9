#include "tool/symbols/demangle.h"

#include <string.h>

#include "tool/symbols/demangle_languages.h"
#include "tool/util/file.h"

/* Longer symbols stay mangled: the work can grow much faster than the length. */
enum { LONGEST_SYMBOL = 16 * 1024 };

static bool is_suffix(const char *dot)
{
    static const char *const words[] = { "cold",     "part",   "isra",        "constprop",
                                         "lto_priv", "llvm",   "localalias",  "clone",
                                         "__uniq",   "__part", "specialized", "argprom",
                                         "abi0" };
    size_t length = strcspn(dot + 1, ".");
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strlen(words[i]) == length && strncmp(dot + 1, words[i], length) == 0)
            return true;
    }
    /* A number tells apart local symbols of one name. */
    return length > 0 && strspn(dot + 1, "0123456789") == length;
}

bool demangle_is_mangled(const char *symbol)
{
    return symbol &&
           (*symbol == '*' || (symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R')));
}

size_t demangle_stem_length(const char *symbol)
{
    const char *stem_end = NULL;
    for (const char *dot = symbol; *dot && (dot = strchr(dot + 1, '.'));) {
        if (!is_suffix(dot))
            stem_end = NULL;
        else if (!stem_end)
            stem_end = dot;
        if (stem_end && strncmp(dot, ".llvm.", strlen(".llvm.")) == 0)
            break;
    }
    return stem_end ? (size_t)(stem_end - symbol) : strlen(symbol);
}

/* Where the method's name starts. `type_end` is moved to the end of its type, if it has one. */
static const char *find_crystal_method(const char *symbol, const char **type_end)
{
    const char *method = symbol;
    const char *ancestor = NULL;
    int depth = 0;
    for (const char *at = symbol; *at; at++) {
        depth += (*at == '(') - (*at == ')');
        if (depth != 0)
            continue;
        if (*at == '@' && !ancestor)
            ancestor = at;
        bool is_scope = at[0] == ':' && at[1] == ':';
        if (*at == '#' || is_scope) {
            *type_end = ancestor ? ancestor : at;
            at += is_scope;
            method = at + 1;
        }
        if (!is_scope && strchr("#<:", *at))
            break;
    }
    return method;
}

/* "*Array(Int32)@Array(T)#push<Int32>:Array(Int32)": the type, where the method was defined, the
 * method, its parameters and its result. A class method has "::" in place of "#". */
static bool demangle_crystal(const char *symbol, struct buffer *output, size_t *name_end)
{
    if (*symbol++ != '*' || !*symbol)
        return false;
    const char *type_end = symbol;
    const char *method = find_crystal_method(symbol, &type_end);
    if (method != symbol) {
        buffer_add(output, symbol, type_end - symbol);
        buffer_add_byte(output, method[-1] == '#' ? '#' : '.');
    }
    /* An operator's own "<" is never followed by the name of a type. */
    const char *end = method + (*method != '\0');
    while (*end && *end != ':' && !(*end == '<' && !strchr("<=:", end[1])))
        end++;
    buffer_add(output, method, end - method);
    *name_end = output->size;
    const char *close = *end == '<' ? strstr(end, ">:") : NULL;
    close = close || *end != '<' ? close : strrchr(end, '>');
    buffer_format(output, "(%.*s)", close ? (int)(close - end - 1) : 0, *end ? end + 1 : end);
    return true;
}

/* "~proc2Proc(Nil)@/src/fiber.cr:126": a block, with its type and its place. */
static bool demangle_crystal_block(const char *symbol, struct buffer *output)
{
    const char *place =
        strncmp(symbol, "~proc", strlen("~proc")) == 0 ? strrchr(symbol, '@') : NULL;
    if (place)
        buffer_format(output, "block at %s", file_base_name(place + 1));
    return place != NULL;
}

/* Go escapes the dots in the last part of a package's path. */
static bool demangle_go(const char *symbol, struct buffer *output)
{
    if (!strstr(symbol, "%2e"))
        return false;
    while (*symbol) {
        bool is_dot = strncmp(symbol, "%2e", 3) == 0;
        buffer_add_byte(output, is_dot ? '.' : *symbol);
        symbol += is_dot ? 3 : 1;
    }
    return true;
}

static bool demangle_any(const char *stem, struct buffer *output, size_t *name_end)
{
    size_t start = output->size;
    if (demangle_rust_legacy(stem, output))
        return true;
    buffer_resize(output, start);
    if (strncmp(stem, "_Z", 2) == 0)
        return demangle_cxx(stem, output, name_end);
    if (strncmp(stem, "_R", 2) == 0)
        return demangle_rust_v0(stem, output);
    return demangle_crystal(stem, output, name_end) || demangle_crystal_block(stem, output) ||
           demangle_go(stem, output);
}

size_t demangle(const char *symbol, struct buffer *output)
{
    struct buffer stem = { 0 };
    buffer_add(&stem, symbol, demangle_stem_length(symbol));
    buffer_reserve(output, 1);
    size_t start = output->size;
    size_t name_end = SIZE_MAX;
    if (stem.size > LONGEST_SYMBOL || !demangle_any(buffer_string(&stem), output, &name_end)) {
        buffer_resize(output, start);
        buffer_add_string(output, buffer_string(&stem));
        name_end = SIZE_MAX;
    }
    buffer_free(&stem);
    return LESSER(name_end, output->size) - start;
}
