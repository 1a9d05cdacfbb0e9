#include "tool/process/copy_parts.h"

static bool next_part(struct cursor *parts, struct copy_part *part, struct cursor *bytes)
{
    if (!cursor_read(parts, part, sizeof *part))
        return false;
    *bytes = cursor_slice(parts, part->size);
    return !parts->failed;
}

struct cursor copy_parts_find(struct cursor parts, enum copy_kind kind)
{
    struct copy_part part;
    for (struct cursor bytes; next_part(&parts, &part, &bytes);) {
        if (part.kind == kind)
            return bytes;
    }
    return cursor_over(NULL, 0);
}

struct cursor copy_parts_memory(struct cursor parts, uint64_t address)
{
    struct copy_part part;
    for (struct cursor bytes; next_part(&parts, &part, &bytes);) {
        uint64_t offset = address - part.address;
        if ((part.kind == COPY_MEMORY || part.kind == COPY_ROOT) && offset < part.size)
            return cursor_over(bytes.next + offset, part.size - offset);
    }
    return cursor_over(NULL, 0);
}

uint64_t copy_parts_root(struct cursor parts)
{
    struct copy_part part;
    for (struct cursor bytes; next_part(&parts, &part, &bytes);) {
        if (part.kind == COPY_ROOT && part.size == COPY_ROOT_BYTES)
            return part.address;
    }
    return 0;
}
