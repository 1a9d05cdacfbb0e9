#include "tool/symbols/source_path.h"

#include <string.h>

#include "tool/util/buffer.h"

/* The first `fixed` bytes of `output` are a root or steps up, which ".." cannot undo. */
static void add_steps(struct buffer *output, size_t *fixed, const char *path)
{
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        bool is_up = length == 2 && strncmp(path, "..", 2) == 0;
        if (length == 0 || (length == 1 && *path == '.'))
            continue;
        if (is_up && output->size > *fixed) {
            const char *slash = memrchr(output->bytes + *fixed, '/', output->size - *fixed);
            buffer_resize(output, slash ? (size_t)(slash - output->bytes) : *fixed);
            continue;
        }
        if (output->size > 0 && output->bytes[output->size - 1] != '/')
            buffer_add_byte(output, '/');
        buffer_add(output, path, length);
        if (is_up)
            *fixed = output->size;
    }
}

const char *source_path_join(struct arena *arena, const char *folder, const char *path)
{
    /* libdw has already put a relative folder, as reproducible builds have, before its own files.
     */
    size_t length = folder ? strlen(folder) : 0;
    if (!folder || *path == '/' || (strncmp(path, folder, length) == 0 && path[length] == '/'))
        folder = "";
    struct buffer output = { 0 };
    if ((*folder ? *folder : *path) == '/')
        buffer_add_byte(&output, '/');
    size_t fixed = output.size;
    add_steps(&output, &fixed, folder);
    add_steps(&output, &fixed, path);
    const char *joined = arena_copy(arena, buffer_string(&output), output.size);
    buffer_free(&output);
    return joined;
}
