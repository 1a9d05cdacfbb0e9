#include "tool/symbols/leftovers.h"

#include <dlfcn.h>

#define GO_1_18_MAGIC UINT32_C(0xfffffff0)
#define GO_1_20_MAGIC UINT32_C(0xfffffff1)

enum { LZMA_DONE = 0, LZMA_NO_ROOM = 10, LARGEST_MINI_DEBUG_FILE = 256 * 1024 * 1024 };

typedef int lzma_decode_function(uint64_t *memory_limit, uint32_t flags, const void *allocator,
                                 const uint8_t *input, size_t *input_used, size_t input_size,
                                 uint8_t *output, size_t *output_used, size_t output_size);

struct elf_file *leftovers_open_mini_debug_file(const struct elf_file *file)
{
    struct elf_section section;
    if (!elf_file_section_named(file, ".gnu_debugdata", &section))
        return NULL;
    /* libdw has loaded it already, wherever files have this section. */
    void *library = dlopen("liblzma.so.5", RTLD_LAZY);
    lzma_decode_function *decode = library ? dlsym(library, "lzma_stream_buffer_decode") : NULL;
    struct cursor packed = elf_file_section_bytes(file, &section);
    struct elf_file *unpacked = NULL;
    int status = decode ? LZMA_NO_ROOM : LZMA_DONE;
    for (size_t room = 16 * cursor_left(&packed) + 1;
         status == LZMA_NO_ROOM && room <= LARGEST_MINI_DEBUG_FILE; room *= 4) {
        uint8_t *bytes = memory_allocate(room, 1);
        uint64_t memory_limit = LARGEST_MINI_DEBUG_FILE;
        size_t used = 0;
        size_t size = 0;
        status = decode(&memory_limit, 0, NULL, packed.start, &used, cursor_left(&packed), bytes,
                        &size, room);
        if (status == LZMA_DONE)
            unpacked = elf_file_from_image(bytes, size);
        free(bytes);
    }
    return unpacked;
}

static struct cursor from_offset(struct cursor whole, uint64_t offset)
{
    cursor_seek(&whole, offset);
    return cursor_slice(&whole, cursor_left(&whole));
}

void leftovers_add_go_functions(const struct elf_file *file, struct symbol_table *table)
{
    struct elf_section section;
    struct elf_section text;
    if ((!elf_file_section_named(file, ".gopclntab", &section) &&
         !elf_file_section_named(file, ".data.rel.ro.gopclntab", &section)) ||
        !elf_file_section_named(file, ".text", &text))
        return;
    struct {
        uint32_t magic;
        uint8_t padding[2], instruction_size, pointer_size;
        uint64_t function_count, file_count, text_address;
        uint64_t names, units, files, value_tables, functions; /* offsets */
    } header;
    struct cursor whole = elf_file_section_bytes(file, &section);
    cursor_read(&whole, &header, sizeof header);
    if ((header.magic != GO_1_18_MAGIC && header.magic != GO_1_20_MAGIC) ||
        header.pointer_size != sizeof(uint64_t))
        return;
    /* Newer linkers leave the address out. Go's code starts .text only when there is no C in it. */
    struct elf_section unwind_table;
    if (!header.text_address && elf_file_section_named(file, ".eh_frame", &unwind_table))
        return;
    uint64_t base = header.text_address ? header.text_address : text.header.sh_addr;

    struct cursor rows = from_offset(whole, header.functions);
    uint32_t start = cursor_u32(&rows);
    for (uint64_t i = 0; i < header.function_count && !rows.failed; i++) {
        struct cursor record = from_offset(whole, header.functions + cursor_u32(&rows));
        uint32_t end = cursor_u32(&rows);
        bool is_consistent = cursor_u32(&record) == start && start < end;
        struct cursor name = from_offset(whole, header.names + cursor_u32(&record));
        struct symbol symbol = { .name = cursor_string(&name),
                                 .address = base + start,
                                 .size = end - start,
                                 .is_code = true };
        if (is_consistent && cursor_offset(&name) > 1)
            VECTOR_PUSH(&table->symbols, symbol);
        start = end;
    }
}
