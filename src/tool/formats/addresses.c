#include "tool/formats/addresses.h"

#include <math.h>

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH" as in /proc, or "START-END: PATH". */
static void read_mapping(struct address_reader *reader, char *line)
{
    struct mapping mapping = { .offset = MAPPING_OFFSET_UNKNOWN };
    uint64_t inode = 0;
    if (!text_take_number(&line, 16, &mapping.start) || !text_take(&line, "-") ||
        !text_take_number(&line, 16, &mapping.end))
        return;
    if (!text_take(&line, ":")) {
        line = text_skip_space(line);
        size_t length = strcspn(line, " \t");
        bool is_code = memchr(line, 'x', length);
        line += length;
        uint64_t device;
        if (!is_code || !text_take_number(&line, 16, &mapping.offset) ||
            !text_take_number(&line, 16, &device) || !text_take(&line, ":") ||
            !text_take_number(&line, 16, &device) || !text_take_number(&line, 10, &inode))
            return;
    }
    line = text_skip_space(line);
    if (*line)
        mapping.file = mapped_files_get(&reader->files, line, (struct build_id){ 0 }, inode);
    address_space_map(&reader->space, mapping);
}

void addresses_read_map(struct address_reader *reader, const char *text, size_t size)
{
    struct line_reader lines = lines_over(text, size);
    for (char *line; (line = lines_next(&lines));)
        read_mapping(reader, line);
    lines_free(&lines);
    if (!reader->space.mappings.count) {
        struct mapped_file *program =
            mapped_files_get(&reader->files, "", (struct build_id){ 0 }, 0);
        address_space_map(&reader->space,
                          (struct mapping){ 0, UINT64_MAX, MAPPING_OFFSET_UNKNOWN, program });
    }
    mapped_files_apply_binary(&reader->files);
}

bool addresses_take_sample(struct address_reader *reader, uint32_t *sample, struct error *error)
{
    stack_id stack = 0;
    while (reader->addresses.count) {
        uint64_t address = reader->addresses.items[--reader->addresses.count];
        const struct mapping *mapping = address_space_find(&reader->space, address);
        struct frame_list frames = mapping_frames(&reader->files, mapping, address);
        frame_id unnamed;
        if (!frames.count) {
            unnamed = import_unnamed_frame(&reader->files, mapping ? mapping->file : NULL, address,
                                           false);
            frames = (struct frame_list){ &unnamed, 1 };
        }
        if (!import_push_all(reader->profile, &stack, frames.items, frames.count, error))
            return false;
    }
    *sample = import_sample(reader->profile, (struct sample){ .stack = stack });
    return true;
}

void addresses_finish(struct address_reader *reader)
{
    mapped_files_finish(&reader->files);
    address_space_free(&reader->space);
    VECTOR_FREE(&reader->addresses);
}

bool addresses_split_off_map(struct address_reader *reader, struct line_reader *lines)
{
    static const char *const titles[] = { "MAPPED_LIBRARIES:", "--- Memory map: ---" };
    const char *title = NULL;
    for (size_t i = 0; !title && i < COUNT_OF(titles); i++)
        title = memmem(lines->next, lines->end - lines->next, titles[i], strlen(titles[i]));
    const char *start = title ? title : lines->end;
    addresses_read_map(reader, start, lines->end - start);
    lines->end = start;
    return title != NULL;
}

int64_t addresses_unsample(uint64_t value, uint64_t objects, uint64_t bytes, double sampling_bytes)
{
    if (!sampling_bytes || !objects || !bytes)
        return (int64_t)LESSER(value, INT64_MAX);
    double scaled =
        (double)value * (1 / (1 - exp(-((double)bytes / (double)objects) / sampling_bytes)));
    return scaled < 0x1p62 ? (int64_t)scaled : INT64_MAX;
}
