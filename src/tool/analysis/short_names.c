#include "tool/analysis/short_names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "tool/model/language.h"
#include "tool/util/file.h"

/* The module whose folder holds the path, or NULL. */
static const struct module *package_of(const struct profile *profile, const char *path)
{
    VECTOR_EACH(&profile->modules, module) {
        const char *folder = profile_string(profile, module->path);
        size_t size = strlen(folder);
        if (size && module->name && strncmp(path, folder, size) == 0 && path[size] == '/')
            return module;
    }
    return NULL;
}

bool short_names_add_package_path(struct buffer *output, const struct profile *profile,
                                  const char *path)
{
    const struct module *package = package_of(profile, path);
    if (!package)
        return false;
    const char *inside = path + strlen(profile_string(profile, package->path));
    inside += strncmp(inside, "/lib/", strlen("/lib/")) == 0 ? strlen("/lib") : 0;
    buffer_format(output, "%s%s", profile_string(profile, package->name), inside);
    return true;
}

void short_names_add_file(struct buffer *output, const struct profile *profile, const char *path)
{
    const struct module *package = package_of(profile, path);
    if (package)
        buffer_format(output, "%s/", profile_string(profile, package->name));
    /* RubyGems names a file <internal:/its/path.rb>. */
    const char *name = file_base_name(path);
    const char *bracket = name != path && *path == '<' ? strrchr(name, '>') : NULL;
    buffer_format(output, "%.*s%s", (int)(bracket ? (size_t)(bracket - name) : strlen(name)), name,
                  bracket ? bracket + 1 : "");
}

void short_names_add_function(struct buffer *output, const struct profile *profile, function_id id)
{
    const struct function *function = &profile->functions.items[id];
    const struct language *language = language_of_function(function);
    const char *name = profile_string(profile, function->name);
    const char *file = profile_string(profile, function->file);
    buffer_add_string(output, name);
    if (!language || !*file || strcmp(name, language->file_body) != 0)
        return;
    buffer_add_byte(output, ' ');
    if (short_names_add_package_path(output, profile, file))
        return;
    const char *base = file_base_name(file);
    if (base > file && language->folder_file && strcmp(base, language->folder_file) == 0) {
        const char *slash = memrchr(file, '/', (size_t)(base - 1 - file));
        buffer_add_string(output, slash ? slash + 1 : file);
    } else {
        short_names_add_file(output, profile, file);
    }
}

static bool names_file(const char *word)
{
    const char *dot = strrchr(file_base_name(word), '.');
    return word[0] != '-' && dot && dot != file_base_name(word) && isalpha((unsigned char)dot[1]) &&
           !strchr(word, '=');
}

/* What a compiler writes, or reads beside its source. */
static bool takes_other_file(const char *option)
{
    return fnmatch("-@(o|M[DFQT]|MMD|dump*|include|plugin|*-file|*-output|dynamic-linker)", option,
                   FNM_EXTMATCH) == 0;
}

bool short_names_add_command(struct buffer *output, const char *line)
{
    char *words = memory_copy_string(line);
    char *rest = words;
    const char *before = strsep(&rest, " ");
    struct buffer text = { 0 };
    buffer_add_string(&text, before);
    bool has_file = false;
    bool has_gap = false;
    for (const char *word; (word = strsep(&rest, " ")); before = word) {
        bool is_file = names_file(word) && !takes_other_file(before);
        if (is_file || !rest)
            buffer_format(&text, "%s %s", has_gap ? " .." : "", word);
        has_gap = !is_file;
        has_file |= is_file;
    }
    if (has_file)
        buffer_add(output, text.bytes, text.size);
    buffer_free(&text);
    free(words);
    return has_file;
}
