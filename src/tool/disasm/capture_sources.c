#include <sys/stat.h>

#include "tool/disasm/capture.h"
#include "tool/disasm/source_file.h"
#include "tool/model/facts.h"
#include "tool/util/word_map.h"

/* When the function's code was made from its source, or 0 if that is not known. */
static int64_t compiled_ns(const struct profile *profile, const struct function *function)
{
    if (function->kind != FUNCTION_NATIVE)
        return function->kind == FUNCTION_INTERPRETED ? facts_number(profile, FACT_STARTED, 0) : 0;
    struct stat status;
    if (stat(profile_string(profile, profile->modules.items[function->module].path), &status) != 0)
        return 0;
    return status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
}

struct capturing {
    struct profile *profile;
    bool embeds;
    const struct word_map *known_hashes; /* by a version of a file */
    struct word_map hashes;
    struct word_map compiled_ns; /* by module */
};

static int64_t built_ns_of(struct capturing *capturing, const struct function *function)
{
    uint64_t key = word_pair(function->module, function->kind);
    if (!word_map_find(&capturing->compiled_ns, key))
        *word_map_at(&capturing->compiled_ns, key) = compiled_ns(capturing->profile, function);
    return (int64_t)*word_map_find(&capturing->compiled_ns, key);
}

static uint64_t version_of(const struct stat *status)
{
    const uint64_t words[] = { status->st_dev, status->st_ino, status->st_size,
                               status->st_ctim.tv_sec, status->st_ctim.tv_nsec };
    return hash_bytes(words, sizeof words);
}

static void capture_source(struct capturing *capturing, string_id path, function_id user)
{
    struct profile *profile = capturing->profile;
    struct stat status;
    if (stat(profile_string(profile, path), &status) != 0)
        return;
    const uint64_t *known =
        capturing->embeds ? NULL : word_map_find(capturing->known_hashes, version_of(&status));
    struct buffer text = { 0 };
    if (known || source_file_read(profile_string(profile, path), &text)) {
        int64_t built_ns = built_ns_of(capturing, &profile->functions.items[user]);
        int64_t modified_ns = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
        struct source source = {
            .path = path,
            .size = known ? (uint64_t)status.st_size : text.size,
            .hash = known ? *known : hash_bytes(text.bytes, text.size),
            .text = capturing->embeds ? arena_copy(&profile->arena, text.bytes, text.size) : NULL,
            .is_newer_than_binary = built_ns && modified_ns > built_ns,
        };
        VECTOR_PUSH(&profile->sources, source);
        *word_map_at(&capturing->hashes, version_of(&status)) = source.hash;
    }
    buffer_free(&text);
}

void capture_sources(struct profile *profile, bool embed, struct word_map *hashes)
{
    struct capturing capturing = { profile, embed, hashes };
    struct word_map seen = { 0 };
    VECTOR_EACH(&profile->sources, source)
        *word_map_at(&seen, source->path) = true;
    VECTOR_EACH(&profile->frames, frame) {
        string_id path = frame->file ? frame->file : profile->functions.items[frame->function].file;
        if (path && !(*word_map_at(&seen, path))++)
            capture_source(&capturing, path, frame->function);
    }
    word_map_free(&seen);
    word_map_free(&capturing.compiled_ns);
    word_map_free(hashes);
    *hashes = capturing.hashes;
}
