#include "tool/analysis/pattern.h"

#include <string.h>

#include "tool/util/buffer.h"

#define IGNORE_CASE "(?i)"

static void translate(struct buffer *output, const char *pattern)
{
    for (bool in_brackets = false; *pattern; pattern++) {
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

bool pattern_compile(regex_t *regex, const char *pattern, const char *option, struct error *error)
{
    bool ignores_case = strncmp(pattern, IGNORE_CASE, strlen(IGNORE_CASE)) == 0;
    struct buffer posix = { 0 };
    translate(&posix, pattern + (ignores_case ? strlen(IGNORE_CASE) : 0));
    int status =
        regcomp(regex, buffer_string(&posix), REG_EXTENDED | (ignores_case ? REG_ICASE : 0));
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
    if (!is_name && !pattern_compile(&regex, pattern, option, error))
        return NULL;
    bool *matches = memory_allocate(count, sizeof *matches);
    for (size_t i = 1; i < count; i++)
        matches[i] = is_name ? strstr(name_of(profile, i), pattern) != NULL
                             : pattern_matches(&regex, name_of(profile, i));
    if (!is_name)
        regfree(&regex);
    return matches;
}
