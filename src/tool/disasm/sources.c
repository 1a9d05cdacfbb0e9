#include "tool/disasm/sources.h"

#include "tool/disasm/source_access.h"
#include "tool/disasm/source_file.h"
#include "tool/util/file.h"
#include "tool/util/text.h"
#include "tool/util/word_map.h"

struct map_rule {
    const char *old_folder;
    const char *new_folder;
};

struct sources {
    const struct profile *profile;
    VECTOR(struct map_rule) rules;
    struct word_map texts; /* from a path to its struct source_text */
    struct source_access access;
    struct arena arena;
};

struct sources *sources_create(const struct profile *profile)
{
    struct sources *sources = memory_allocate(1, sizeof *sources);
    sources->profile = profile;
    source_access_add_folder(&sources->access, ".");
    return sources;
}

void sources_free(struct sources *sources)
{
    if (!sources)
        return;
    VECTOR_EACH(&sources->texts.entries, entry)
        VECTOR_FREE(&((struct source_text *)(uintptr_t)entry->value)->lines);
    word_map_free(&sources->texts);
    VECTOR_FREE(&sources->rules);
    source_access_free(&sources->access);
    arena_free(&sources->arena);
    free(sources);
}

bool sources_add_map(struct sources *sources, const char *rule, struct error *error)
{
    const char *equals = strchr(rule, '=');
    if (!equals)
        return error_set_usage(error, "--source-map needs OLD=NEW, as in /build/app=., not \"%s\"",
                               rule);
    const char *new_folder = equals[1] ? equals + 1 : ".";
    VECTOR_PUSH(&sources->rules,
                (struct map_rule){ arena_copy(&sources->arena, rule, equals - rule),
                                   arena_copy(&sources->arena, new_folder, strlen(new_folder)) });
    return true;
}

void sources_point_at(struct sources *sources, const char *path)
{
    char *folder = file_folder(path);
    source_access_add_folder(&sources->access, folder);
    free(folder);
}

/* NULL when the rule is for other paths. */
static const char *apply_rule(struct sources *sources, const struct map_rule *rule,
                              const char *path)
{
    size_t length = strlen(rule->old_folder);
    if (strncmp(path, rule->old_folder, length) != 0)
        return NULL;
    const char *rest = path + length;
    bool ends_at_folder = length ? rest[-1] == '/' || *rest == '/' || !*rest : *rest != '/';
    if (!ends_at_folder)
        return NULL;
    char *joined =
        memory_format("%s%s%s", rule->new_folder, *rest && *rest != '/' ? "/" : "", rest);
    const char *kept = arena_copy(&sources->arena, joined, strlen(joined));
    free(joined);
    return kept;
}

/* Sets `folder` to the NEW of the rule that found the file, if one did. */
static bool read_mapped(struct sources *sources, struct source_text *text, struct buffer *contents,
                        const char **folder)
{
    const char *original = text->path;
    VECTOR_EACH(&sources->rules, rule) {
        const char *mapped = apply_rule(sources, rule, original);
        text->path = mapped ? mapped : text->path;
        if (mapped && source_file_read(mapped, contents)) {
            *folder = rule->new_folder;
            return true;
        }
    }
    if (!source_file_read(original, contents))
        return false;
    text->path = original;
    return true;
}

static void split_lines(struct sources *sources, struct source_text *text, const char *bytes,
                        size_t size)
{
    struct buffer storage = { 0 };
    text_decode(&bytes, &size, &storage);
    char *next = arena_copy(&sources->arena, bytes, size);
    buffer_free(&storage);
    char *end = next + size;
    char separator = memchr(next, '\n', end - next) ? '\n' : '\r';
    while (next < end) {
        char *line_end = memchr(next, separator, end - next);
        line_end = line_end ? line_end : end;
        *line_end = '\0';
        if (line_end > next && line_end[-1] == '\r')
            line_end[-1] = '\0';
        VECTOR_PUSH(&text->lines, next);
        next = line_end + 1;
    }
}

static void load(struct sources *sources, string_id path, struct source_text *text)
{
    const struct source *known = NULL;
    VECTOR_EACH(&sources->profile->sources, source)
        known = source->path == path ? source : known;
    enum source_state if_same = known && known->is_newer_than_binary ? SOURCE_NEWER : SOURCE_SAME;
    struct buffer contents = { 0 };
    struct source_candidate file = { .path = path, .has_hash = known != NULL };
    text->path = profile_string(sources->profile, path);
    if (known && known->text) {
        text->state = if_same;
        split_lines(sources, text, known->text, known->size);
    } else if (path && read_mapped(sources, text, &contents, &file.mapped_folder)) {
        char *real_path = realpath(text->path, NULL);
        file.real_path = real_path;
        file.text = buffer_string(&contents);
        file.matches_hash = known && known->size == contents.size &&
                            known->hash == hash_bytes(contents.bytes, contents.size);
        text->state = SOURCE_WITHHELD;
        if (real_path && source_access_allows(&sources->access, sources->profile, &file)) {
            text->state = !known ? SOURCE_UNCHECKED : file.matches_hash ? if_same : SOURCE_CHANGED;
            split_lines(sources, text, contents.bytes, contents.size);
        }
        free(real_path);
    }
    buffer_free(&contents);
}

const struct source_text *sources_get(struct sources *sources, string_id path)
{
    uint64_t *known = word_map_at(&sources->texts, path);
    if (!*known) {
        struct source_text *text = arena_allocate(&sources->arena, sizeof *text);
        load(sources, path, text);
        *known = (uintptr_t)text;
    }
    return (const struct source_text *)(uintptr_t)*known;
}

const char *sources_withheld(const struct sources *sources, size_t *count)
{
    const char *first = NULL;
    *count = 0;
    VECTOR_EACH(&sources->texts.entries, entry) {
        const struct source_text *text = (const struct source_text *)(uintptr_t)entry->value;
        if (text->state == SOURCE_WITHHELD && (*count)++ == 0)
            first = text->path;
    }
    return first;
}
