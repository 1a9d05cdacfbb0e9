#include "tool/symbols/debug_sections.h"

#include <zlib.h>
#include <zstd.h>

#include "tool/util/memory.h"

enum {
    COMPRESSED_BY_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    LONGEST_LENGTH_FIELD = 12,
    STEP_BYTES = 32 * 1024,
    /* The most that deflate can do. A header that claims more is corrupt. */
    BEST_RATIO = 1032,
};

static const char *const section_names[DEBUG_SECTION_COUNT] = {
    "info",        "line", "aranges", "abbrev",   "str",   "line_str",
    "str_offsets", "addr", "ranges",  "rnglists", "types",
};

struct section {
    uint8_t *bytes;
    size_t size;
    size_t ready;
    bool is_owned;
    struct cursor packed;
    z_stream *zlib;
    ZSTD_DStream *zstd;
};

struct debug_sections {
    struct section of[DEBUG_SECTION_COUNT];
};

/* Each unpacks some of the next `room` bytes, and returns false once nothing more will come. */
static bool step_zlib(struct section *section, size_t room)
{
    z_stream *stream = section->zlib;
    stream->next_in = (uint8_t *)section->packed.next;
    stream->avail_in = LESSER(cursor_left(&section->packed), UINT32_MAX);
    stream->next_out = section->bytes + section->ready;
    stream->avail_out = LESSER(room, UINT32_MAX);
    int status = inflate(stream, Z_NO_FLUSH);
    section->packed.next = stream->next_in;
    section->ready = stream->next_out - section->bytes;
    return status == Z_OK;
}

static bool step_zstd(struct section *section, size_t room)
{
    ZSTD_inBuffer input = { section->packed.next, cursor_left(&section->packed) };
    ZSTD_outBuffer output = { section->bytes + section->ready, room };
    size_t status = ZSTD_decompressStream(section->zstd, &output, &input);
    section->packed.next += input.pos;
    section->ready += output.pos;
    return !ZSTD_isError(status) && (input.pos || output.pos);
}

static void unpack_to(struct section *section, uint64_t end)
{
    end = LESSER(end, section->size);
    while (section->ready < end) {
        size_t room = LESSER(align_up(end, STEP_BYTES), section->size) - section->ready;
        if (!(section->zlib ? step_zlib(section, room) : step_zstd(section, room)))
            section->ready = section->size;
    }
}

static bool start_unpacking(struct section *section, uint32_t method, uint64_t size)
{
    if (size == 0 || size / BEST_RATIO > cursor_left(&section->packed))
        return false;
    if (method == ELFCOMPRESS_ZLIB) {
        section->zlib = memory_allocate(1, sizeof *section->zlib);
        if (inflateInit(section->zlib) != Z_OK)
            return false;
        inflateValidate(section->zlib,
                        false); /* the checksum is at the end, which is seldom read */
    } else if (method != COMPRESSED_BY_ZSTD || !(section->zstd = ZSTD_createDStream())) {
        return false;
    }
    section->bytes = calloc(size + 1, 1);
    section->is_owned = true;
    section->size = section->bytes ? size : 0;
    return section->bytes != NULL;
}

static void hide(struct elf_section *found)
{
    found->header.sh_type = SHT_NOBITS;
    gelf_update_shdr(found->handle, &found->header);
}

/* Makes libelf hand out the unpacked bytes as if they were the file's. */
static bool substitute(struct elf_section *found, const struct section *section)
{
    Elf_Data *views[] = { elf_getdata(found->handle, NULL), elf_rawdata(found->handle, NULL) };
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        if (!views[i])
            return false;
        views[i]->d_buf = section->bytes;
        views[i]->d_size = section->size;
        views[i]->d_type = ELF_T_BYTE;
    }
    found->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    return gelf_update_shdr(found->handle, &found->header);
}

/* GNU's older .zdebug form is rare by now: libelf unpacks it whole. */
static void open_old_form(struct section *section, struct elf_section *found)
{
    Elf_Data *data =
        elf_compress_gnu(found->handle, 0, 0) == 1 ? elf_getdata(found->handle, NULL) : NULL;
    if (data) {
        section->bytes = data->d_buf;
        section->size = section->ready = data->d_size;
    }
}

static void open_section(struct section *section, struct elf_file *file, struct elf_section *found)
{
    section->packed = elf_file_section_bytes(file, found);
    if (found->name[1] == 'z') {
        open_old_form(section, found);
    } else if (found->header.sh_flags & SHF_COMPRESSED) {
        Elf64_Chdr header;
        cursor_read(&section->packed, &header, sizeof header);
        if (!start_unpacking(section, header.ch_type, header.ch_size) ||
            !substitute(found, section))
            hide(found);
    } else {
        section->bytes = (uint8_t *)section->packed.start;
        section->size = section->ready = cursor_left(&section->packed);
    }
}

struct debug_sections *debug_sections_open(struct elf_file *file)
{
    struct debug_sections *sections = memory_allocate(1, sizeof *sections);
    struct elf_section found = { 0 };
    while (elf_file_next_section(file, &found)) {
        /* libdw would follow this link without checking the build id. */
        if (strcmp(found.name, ".gnu_debugaltlink") == 0)
            hide(&found);
        const char *name = found.name + strspn(found.name, ".z");
        if (name == found.name || strncmp(name, "debug_", strlen("debug_")) != 0)
            continue;
        size_t which = 0;
        while (which < DEBUG_SECTION_COUNT &&
               strcmp(name + strlen("debug_"), section_names[which]) != 0)
            which++;
        if (which == DEBUG_SECTION_COUNT || sections->of[which].packed.start) {
            hide(&found);
            continue;
        }
        open_section(&sections->of[which], file, &found);
        if (which != DEBUG_INFO && which != DEBUG_LINE)
            debug_sections_need_all(sections, which);
    }
    return sections;
}

void debug_sections_close(struct debug_sections *sections)
{
    for (size_t i = 0; sections && i < DEBUG_SECTION_COUNT; i++) {
        struct section *section = &sections->of[i];
        if (section->zlib)
            inflateEnd(section->zlib);
        free(section->zlib);
        ZSTD_freeDStream(section->zstd);
        if (section->is_owned)
            free(section->bytes);
    }
    free(sections);
}

struct cursor debug_sections_need_all(struct debug_sections *sections, enum debug_section which)
{
    struct section *section = &sections->of[which];
    unpack_to(section, section->size);
    return cursor_over(section->bytes, section->size);
}

struct cursor debug_sections_next_unit(struct cursor *section, size_t *offset_size)
{
    uint32_t length = cursor_u32(section);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    return cursor_slice(section, length == UINT32_MAX ? cursor_u64(section) : length);
}

struct cursor debug_sections_need_unit(struct debug_sections *sections, enum debug_section which,
                                       uint64_t offset)
{
    struct section *section = &sections->of[which];
    if (offset >= section->size)
        return cursor_over(NULL, 0);
    unpack_to(section, offset + LONGEST_LENGTH_FIELD);
    struct cursor bytes = cursor_over(section->bytes + offset, section->size - offset);
    size_t offset_size;
    struct cursor unit = debug_sections_next_unit(&bytes, &offset_size);
    unpack_to(section, offset + cursor_offset(&bytes));
    return unit;
}
