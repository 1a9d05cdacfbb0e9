#include "tool/model/masking.h"

#include <string.h>

#include "common/base/secrets.h"

/* A longer text is cut, which bounds the time that a hostile file can cost. */
enum { LONGEST_TEXT = 16 * 1024 };

/* The string itself is replaced, since some outputs hold the whole table. */
static void mask(struct profile *profile, string_id id)
{
    const char *original = profile_string(profile, id);
    if (!*original)
        return;
    char *text = memory_format("%.*s", LONGEST_TEXT, original);
    char masked[LONGEST_TEXT];
    struct text output = text_over(masked, sizeof masked);
    secrets_mask(&output, text);
    if (strcmp(masked, original) != 0)
        profile->strings.items[id] = arena_copy(&profile->arena, masked, output.size);
    free(text);
}

void masking_apply(struct profile *profile)
{
    VECTOR_EACH(&profile->facts, fact)
        mask(profile, fact->text);
    VECTOR_EACH(&profile->processes, process)
        mask(profile, process->name);
    VECTOR_EACH(&profile->threads, thread)
        mask(profile, thread->name);
    for (string_id id = 1; id < profile->strings.count; id++) {
        /* py-spy puts a process's command line in a frame: process 12:"./app --key K". */
        const char *text = profile_string(profile, id);
        if (strstr(text, "://") || strncmp(text, "process ", strlen("process ")) == 0)
            mask(profile, id);
    }
}
