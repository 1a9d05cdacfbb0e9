#include "agent/runtime/lines.h"

#include <fcntl.h>

#include "common/base/private_files.h"
#include "common/base/system_call.h"

bool lines_read_descriptor(int descriptor, const struct lines *lines)
{
    char block[512] = "";
    size_t length = 0;
    bool wants_more = true;
    bool has_read = false;
    for (long size;
         wants_more && (size = SYSTEM_CALL(SYS_read, descriptor, block, sizeof block)) > 0;) {
        has_read = true;
        for (long i = 0; wants_more && i < size; i++) {
            if (block[i] == '\n') {
                lines->buffer[length] = '\0';
                length = 0;
                wants_more = lines->visit(lines->buffer, lines->context);
            } else if (length + 1 < lines->buffer_size) {
                lines->buffer[length++] = block[i];
            }
        }
    }
    return has_read;
}

struct reading {
    const char *path;
    struct lines lines;
    bool is_opened;
};

static void read_lines(void *state)
{
    struct reading *reading = state;
    long descriptor = SYSTEM_CALL(SYS_openat, AT_FDCWD, reading->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    reading->is_opened = true;
    lines_read_descriptor((int)descriptor, &reading->lines);
    SYSTEM_CALL(SYS_close, descriptor);
}

bool lines_read(const char *path, char *buffer, size_t buffer_size,
                bool (*visit)(const char *line, void *context), void *context)
{
    struct reading reading = { path, { NULL, buffer_size, visit, context }, false };
    reading.lines.buffer = buffer;
    private_files_run(read_lines, &reading);
    return reading.is_opened;
}

const char *lines_parse_number(const char *text, unsigned base, uint64_t *value)
{
    for (*value = 0; (*text >= '0' && *text <= '9') || (base == 16 && *text >= 'a' && *text <= 'f');
         text++)
        *value = *value * base + (uint64_t)(*text <= '9' ? *text - '0' : *text - 'a' + 10);
    return text;
}

void lines_parse_mapping(const char *line, struct mapping *mapping)
{
    enum { OFFSET_FIELD = 1, INODE_FIELD = 3, FIELDS_BEFORE_PATH = 4 };
    const char *rest = lines_parse_number(line, 16, &mapping->start);
    rest = lines_parse_number(rest + (*rest == '-'), 16, &mapping->end);
    rest += *rest == ' ';
    mapping->is_executable = rest[0] && rest[1] && rest[2] == 'x';
    for (int field = 0; field < FIELDS_BEFORE_PATH; field++) {
        if (field == OFFSET_FIELD)
            lines_parse_number(rest, 16, &mapping->offset);
        if (field == INODE_FIELD)
            lines_parse_number(rest, 10, &mapping->inode);
        while (*rest && *rest != ' ')
            rest++;
        while (*rest == ' ')
            rest++;
    }
    mapping->path = rest;
}

struct mapping_search {
    uintptr_t address;
    struct mapping *mapping;
};

static bool lies_before(const char *line, void *context)
{
    struct mapping_search *search = context;
    lines_parse_mapping(line, search->mapping);
    return search->mapping->end <= search->address;
}

bool lines_find_mapping(uintptr_t address, char *buffer, size_t buffer_size,
                        struct mapping *mapping)
{
    struct mapping_search search = { .address = address, .mapping = mapping };
    *mapping = (struct mapping){ .path = "" };
    /* The process's own file is empty once its first thread has ended. */
    lines_read("/proc/thread-self/maps", buffer, buffer_size, lies_before, &search);
    return mapping->start <= address && address < mapping->end;
}
