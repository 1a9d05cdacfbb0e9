/* The C++ runtime decodes the symbol; this file makes a row of what it gives. */
#include <ctype.h>
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "tool/symbols/demangle.h"
#include "tool/symbols/demangle_languages.h"

static char *(*runtime_demangle)(const char *symbol, char *buffer, size_t *size, int *status);

/* Loaded on first use, so that profiles of other languages do not wait for it. */
static void load_runtime(void)
{
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
    runtime_demangle = library ? dlsym(library, "__cxa_demangle") : NULL;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

/* The length of "operator<<" and its like at `at`, whose brackets open nothing; or 0. */
static size_t operator_length(const char *start, const char *at)
{
    if (*at != 'o' || !starts_with(at, "operator") || (at > start && is_word_byte(at[-1])))
        return 0;
    size_t length = strlen("operator");
    if (is_word_byte(at[length]))
        return 0;
    if (starts_with(at + length, "()") || starts_with(at + length, "[]"))
        return length + 2;
    return length + strspn(at + length, "<>=-*");
}

/* Steps over one byte, or over a whole bracket with all that is in it. */
static const char *step_over(const char *start, const char *at)
{
    int depth = 0;
    int parentheses = 0; /* within them, < and > may be comparisons */
    do {
        size_t length = operator_length(start, at);
        if (!length) {
            parentheses += (*at == '(') - (*at == ')');
            depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
            if (parentheses == 0)
                depth += (*at == '<') - (*at == '>');
        }
        at += length ? length : 1;
    } while (*at && (depth > 0 || parentheses > 0));
    return at;
}

/* The length of a template argument at `at` that is nearly always the default; or 0. */
static size_t default_argument_length(const char *start, const char *at)
{
    static const char *const templates[] = { "allocator<", "char_traits<", "default_delete<",
                                             "less<",      "hash<",        "equal_to<" };
    if (!starts_with(at, ", std::"))
        return 0;
    const char *name = at + strlen(", std::");
    name += starts_with(name, "__1::") ? strlen("__1::") : 0;
    for (size_t i = 0; i < COUNT_OF(templates); i++) {
        if (!starts_with(name, templates[i]))
            continue;
        const char *end = step_over(start, name + strlen(templates[i]) - 1);
        bool is_last = *end == '>' || starts_with(end, " >");
        bool is_before_default = i >= 1 && *end == ',' && strstr(end, "allocator<");
        return (is_last && i <= 2) || is_before_default ? (size_t)(end - at) : 0;
    }
    return 0;
}

static void shorten_ending(struct buffer *output)
{
    static const char *const aliases[][2] = {
        { "std::basic_string<char>", "std::string" },
        { "std::basic_string_view<char>", "std::string_view" },
        { "std::basic_ostream<char>", "std::ostream" },
        { "std::basic_istream<char>", "std::istream" },
    };
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        size_t length = strlen(aliases[i][0]);
        if (output->size >= length &&
            !strcmp(output->bytes + output->size - length, aliases[i][0])) {
            buffer_resize(output, output->size - length);
            buffer_add_string(output, aliases[i][1]);
        }
    }
}

static size_t noise_length(const char *start, const char *at)
{
    if (*at == '_' && at > start && at[-1] == ':')
        return starts_with(at, "__cxx11::") ? 9 : starts_with(at, "__1::") ? 5 : 0;
    if (*at == '[' && starts_with(at, "[abi:"))
        return step_over(start, at) - at;
    if (*at == ' ')
        return at[1] == '>';
    return *at == ',' ? default_argument_length(start, at) : 0;
}

void demangle_tidy_cxx(const char *name, struct buffer *output)
{
    for (const char *at = name; *at;) {
        size_t noise = noise_length(name, at);
        if (noise) {
            at += noise;
            continue;
        }
        buffer_add_byte(output, *at);
        if (*at++ == '>')
            shorten_ending(output);
    }
}

/* "void ns::f<int>(int) const": a template's result comes first, and the parameters last. */
static void find_name(const char *text, const char **name, const char **parameters)
{
    const char *last_space = NULL;
    bool is_past_spaces = false; /* "operator new" and "f() const::g" have spaces of their own */
    *parameters = NULL;
    for (const char *at = text; *at; at = step_over(text, at)) {
        is_past_spaces |= operator_length(text, at) > 0;
        if (*at == ' ' && !is_past_spaces)
            last_space = at;
        if (*at == ':')
            *parameters = NULL;
        if (*at == '(' && at > text && at[-1] != ' ' && at[-1] != ':') {
            *parameters = at;
            is_past_spaces = true;
        }
    }
    bool is_template = *parameters && (*parameters)[-1] == '>';
    *name = is_template && last_space ? last_space + 1 : text;
}

bool demangle_cxx(const char *symbol, struct buffer *output, size_t *name_end)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_runtime);
    int status;
    char *decoded = runtime_demangle ? runtime_demangle(symbol, NULL, NULL, &status) : NULL;
    if (!decoded)
        return false;
    struct buffer tidy = { 0 };
    demangle_tidy_cxx(decoded, &tidy);
    free(decoded);

    const char *name;
    const char *parameters;
    find_name(buffer_string(&tidy), &name, &parameters);
    if (parameters)
        *name_end = output->size + (parameters - name);
    buffer_add_string(output, name);
    buffer_free(&tidy);
    return true;
}
