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

static void capture_source(struct profile *profile, string_id path, function_id user, bool embed)
{
    struct buffer text = { 0 };
    int64_t modified_ns;
    if (source_file_read(profile_string(profile, path), &text, &modified_ns)) {
        int64_t built_ns = compiled_ns(profile, &profile->functions.items[user]);
        struct source source = {
            .path = path,
            .size = text.size,
            .hash = hash_bytes(text.bytes, text.size),
            .text = embed ? arena_copy(&profile->arena, text.bytes, text.size) : NULL,
            .is_newer_than_binary = built_ns && modified_ns > built_ns,
        };
        VECTOR_PUSH(&profile->sources, source);
    }
    buffer_free(&text);
}

void capture_sources(struct profile *profile, bool embed)
{
    struct word_map seen = { 0 };
    VECTOR_EACH(&profile->sources, source)
        *word_map_at(&seen, source->path) = true;
    VECTOR_EACH(&profile->frames, frame) {
        string_id path = frame->file ? frame->file : profile->functions.items[frame->function].file;
        if (path && !(*word_map_at(&seen, path))++)
            capture_source(profile, path, frame->function, embed);
    }
    word_map_free(&seen);
}
