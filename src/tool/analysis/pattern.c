#include "tool/analysis/pattern.h"

#include <string.h>

#include "tool/util/buffer.h"
#include "tool/util/file.h"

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

static bool is_functions_name(const struct profile *profile, const char *pattern)
{
    for (size_t i = 1; i < profile->functions.count; i++) {
        if (strcmp(name_of(profile, i), pattern) == 0)
            return true;
    }
    return false;
}

bool *pattern_match_functions(const struct profile *profile, const char *pattern,
                              const char *option, struct error *error)
{
    size_t count = profile->functions.count;
    bool is_name = is_functions_name(profile, pattern);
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

static bool matches_steps(const regex_t *regex, const char *pattern, const char *path)
{
    regmatch_t match;
    for (const char *rest = path; strchr(pattern, '/') && *rest; rest += GREATER(match.rm_eo, 1)) {
        if (regexec(regex, rest, 1, &match, rest == path ? 0 : REG_NOTBOL) != 0)
            break;
        if (memchr(rest + match.rm_so, '/', match.rm_eo - match.rm_so))
            return true;
    }
    return false;
}

/* libz.so.1 goes by that, and by libz. */
static bool matches_library(const regex_t *regex, const char *name)
{
    const char *suffix = strstr(name, ".so");
    char *stem = suffix ? memory_format("%.*s", (int)(suffix - name), name) : NULL;
    bool is_match =
        stem && (pattern_matches_whole(regex, name) || pattern_matches_whole(regex, stem));
    free(stem);
    return is_match;
}

static void match_places(const struct profile *profile, const regex_t *regex, const char *pattern,
                         bool *matches)
{
    enum { BY_PATH = 1, BY_NAME = 2, IS_KNOWN = 4 };
    uint8_t *of_module = memory_allocate(profile->modules.count, sizeof *of_module);
    for (size_t i = 1; i < profile->modules.count; i++) {
        const struct module *module = &profile->modules.items[i];
        const char *name = profile_string(profile, module->name);
        if (matches_library(regex, name) ||
            matches_steps(regex, pattern, profile_string(profile, module->path)))
            of_module[i] = BY_PATH;
        else if (pattern_matches_whole(regex, name))
            of_module[i] = BY_NAME;
    }
    uint8_t *of_file = memory_allocate(profile->strings.count, sizeof *of_file);
    for (size_t i = 1; i < profile->functions.count; i++) {
        const struct function *function = &profile->functions.items[i];
        const char *file = profile_string(profile, function->file);
        if (*file && !of_file[function->file])
            of_file[function->file] =
                IS_KNOWN | (pattern_matches_whole(regex, file_base_name(file)) ||
                            matches_steps(regex, pattern, file));
        /* An executable is often named like its main function, so its name does not count. */
        matches[i] |= ((of_file[function->file] | of_module[function->module]) & BY_PATH) ||
                      (of_module[function->module] && function->kind == FUNCTION_INTERPRETED);
    }
    free(of_file);
    free(of_module);
}

bool *pattern_match_code(const struct profile *profile, const char *pattern, const char *option,
                         struct error *error)
{
    bool *matches = pattern_match_functions(profile, pattern, option, error);
    regex_t regex;
    if (matches && !is_functions_name(profile, pattern) &&
        pattern_compile(&regex, profile, pattern, option, error)) {
        match_places(profile, &regex, pattern, matches);
        regfree(&regex);
    }
    return matches;
}
