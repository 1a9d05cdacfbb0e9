#include "tool/formats/unread.h"

#include <string.h>

#include "tool/formats/import.h"
#include "tool/formats/json.h"

#define STARTS_WITH(input, literal)          \
    ((input)->size >= sizeof(literal) - 1 && \
     memcmp((input)->bytes, literal, sizeof(literal) - 1) == 0)

const char *unread_packer(const struct format_input *input)
{
    return STARTS_WITH(input, "\3757zXZ\0") ? "xz"
           : STARTS_WITH(input, "BZh")      ? "bzip2"
           : STARTS_WITH(input, "\4\"M\30") ? "lz4"
           : STARTS_WITH(input, "PK\3\4")   ? "zip"
                                            : NULL;
}

bool jfr_detect(const struct format_input *input)
{
    return STARTS_WITH(input, "FLR\0");
}

/* "v VERSION FILE_VERSION" in hexadecimal, and then records that begin with one letter. */
bool heaptrack_detect(const struct format_input *input)
{
    struct line_reader lines = import_first_lines(input);
    char *line = STARTS_WITH(input, "v ") ? lines_next(&lines) : NULL;
    uint64_t version;
    bool is_found = line && text_take(&line, "v") && text_take_number(&line, 16, &version) &&
                    version >= 0x10000 && text_take_number(&line, 16, &version) && !*line;
    lines_free(&lines);
    return is_found;
}

/* Cachegrind's files begin with "desc:" too. */
bool massif_detect(const struct format_input *input)
{
    struct line_reader lines = import_first_lines(input);
    char *line = STARTS_WITH(input, "desc:") ? lines_next(&lines) : NULL;
    while (line && (text_take(&line, "desc:") || text_take(&line, "cmd:")))
        line = lines_next(&lines);
    bool is_found = line && text_take(&line, "time_unit:");
    lines_free(&lines);
    return is_found;
}

/* An object with the events, or only their array. */
bool chrome_trace_detect(const struct format_input *input)
{
    if (json_input_has_key(input, (const char *const[]){ "traceEvents", NULL }))
        return true;
    size_t start = 0;
    while (start < input->size && text_is_space(input->bytes[start]))
        start++;
    if (start == input->size || input->bytes[start++] != '[')
        return false;
    json_t *first = json_loadb(input->bytes + start, LESSER(input->size - start, 1 << 16),
                               JSON_DISABLE_EOF_CHECK, NULL);
    bool is_found = json_is_string(json_object_get(first, "ph"));
    json_decref(first);
    return is_found;
}
