#include "tool/analysis/pattern.h"

#include <string.h>

#include "tool/util/buffer.h"

#define IGNORE_CASE "(?i)"

/* The single words, and any name of several words, such as [waiting for lock]. */
const char pattern_bracketed_names[] =
    "\\[(blocked|gc|global|hidden|idle|kernel|kernel\\.kallsyms|other|profiler|self|sleep|startup|"
    "truncated|unknown|unnamed|unsampled|vdso|"
    "[A-Za-z][A-Za-z]+ [A-Za-z][^[]*)\\]";

static bool is_bracketed_name(const struct profile *profile, const char *name, int flags)
{
    regex_t known;
    if (regcomp(&known, pattern_bracketed_names, flags) != 0)
        memory_exhausted();
    bool is_name = pattern_matches_whole(&known, name);
    regfree(&known);
    for (size_t i = 0; i < profile->strings.count && !is_name; i++)
        is_name = strcmp(profile_string(profile, i), name) == 0;
    return is_name;
}

/* How much of `pattern`, which starts with a bracket, is text and not a class of characters. */
static size_t literal_length(const struct profile *profile, const char *pattern, int flags)
{
    const char *end = strchr(pattern, ']');
    if (!end)
        return 0;
    /* As in Array#[]. Only a later bracket that closes it could make this a class. */
    if (end == pattern + 1)
        return end[1 + strcspn(end + 1, "[]|")] == ']' ? 0 : 2;
    char *name = memory_format("%.*s", (int)(end + 1 - pattern), pattern);
    size_t length = is_bracketed_name(profile, name, flags) ? strlen(name) : 0;
    free(name);
    return length;
}

static void add_literal(struct buffer *output, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (strchr("\\^$.|?*+()[{", text[i]))
            buffer_add_byte(output, '\\');
        buffer_add_byte(output, text[i]);
    }
}

static void translate(struct buffer *output, const struct profile *profile, const char *pattern,
                      int flags)
{
    for (bool in_brackets = false; *pattern; pattern++) {
        size_t length =
            *pattern == '[' && !in_brackets ? literal_length(profile, pattern, flags) : 0;
        if (length) {
            add_literal(output, pattern, length);
            pattern += length - 1;
            continue;
        }
        if (pattern[0] == '\\' && pattern[1] == 'd') {
            buffer_add_string(output, in_brackets ? "0-9" : "[0-9]");
            pattern++;
            continue;
        }
        if (pattern[0] == '\\' && pattern[1] && !in_brackets)
            buffer_add_byte(output, *pattern++);
        else if (*pattern == '[' || *pattern == ']')
            in_brackets = *pattern == '[';
        buffer_add_byte(output, *pattern);
    }
}

bool pattern_compile(regex_t *regex, const struct profile *profile, const char *pattern,
                     const char *option, struct error *error)
{
    bool ignores_case = strncmp(pattern, IGNORE_CASE, strlen(IGNORE_CASE)) == 0;
    int flags = REG_EXTENDED | (ignores_case ? REG_ICASE : 0);
    struct buffer posix = { 0 };
    translate(&posix, profile, pattern + (ignores_case ? strlen(IGNORE_CASE) : 0), flags);
    int status = regcomp(regex, buffer_string(&posix), flags);
    buffer_free(&posix);
    if (status == 0)
        return true;
    char cause[128];
    regerror(status, regex, cause, sizeof cause);
    return error_set_usage(error,
                           "%s: \"%s\" is not a regular expression (%s); put \\ before any of "
                           "()[]{}*+? that stands for itself",
                           option, pattern, cause);
}

bool pattern_matches(const regex_t *regex, const char *text)
{
    return regexec(regex, text, 0, NULL, 0) == 0;
}

bool pattern_matches_whole(const regex_t *regex, const char *text)
{
    regmatch_t match;
    return regexec(regex, text, 1, &match, 0) == 0 && match.rm_so == 0 && !text[match.rm_eo];
}

static const char *name_of(const struct profile *profile, size_t function)
{
    return profile_string(profile, profile->functions.items[function].name);
}

bool *pattern_match_functions(const struct profile *profile, const char *pattern,
                              const char *option, struct error *error)
{
    size_t count = profile->functions.count;
    bool is_name = false;
    for (size_t i = 1; i < count && !is_name; i++)
        is_name = strcmp(name_of(profile, i), pattern) == 0;
    regex_t regex;
    if (!is_name && !pattern_compile(&regex, profile, pattern, option, error))
        return NULL;
    bool *matches = memory_allocate(count, sizeof *matches);
    for (size_t i = 1; i < count; i++)
        matches[i] = is_name ? strstr(name_of(profile, i), pattern) != NULL
                             : pattern_matches(&regex, name_of(profile, i));
    if (!is_name)
        regfree(&regex);
    return matches;
}
