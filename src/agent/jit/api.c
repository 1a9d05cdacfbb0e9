#include <chiri/jit.h>
#include <errno.h>

#include "agent/jit/journal.h"

_Static_assert(sizeof(struct chiri_jit_line) == sizeof(struct jit_line_row), "rows are copied");

int chiri_jit_register_lines(const void *start, size_t size, const char *name, const char *file,
                             const struct chiri_jit_line *lines, size_t line_count)
{
    if (line_count && (!lines || !file))
        return EINVAL;
    return journal_load(&(struct jit_load){
        .fixed = { .key = (uintptr_t)start,
                   .address = (uintptr_t)start,
                   .size = size,
                   .line_count = LESSER(line_count, UINT32_MAX) },
        .lines = lines,
        .name = name,
        .file = file,
    });
}

int chiri_jit_register(const void *start, size_t size, const char *name)
{
    return chiri_jit_register_lines(start, size, name, NULL, NULL, 0);
}

int chiri_jit_move(const void *start, const void *new_start)
{
    if (!start || !new_start)
        return EINVAL;
    journal_move((uintptr_t)start, (uintptr_t)new_start);
    return 0;
}

int chiri_jit_unregister(const void *start)
{
    if (!start)
        return EINVAL;
    journal_unload((uintptr_t)start);
    return 0;
}
