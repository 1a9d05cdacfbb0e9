#include "common/unwind/cfi.h"

enum {
    POINTER_NATIVE = 0x00,
    POINTER_ULEB = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SLEB = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_FORMAT_MASK = 0x0f,
    POINTER_FROM_HERE = 0x10,
    POINTER_FROM_HEADER = 0x30,
    POINTER_ORIGIN_MASK = 0x70,
    POINTER_OMITTED = 0xff,
};

static uint64_t read_number(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & POINTER_FORMAT_MASK) {
    case POINTER_ULEB:
        return cursor_uleb(cursor);
    case POINTER_SLEB:
        return (uint64_t)cursor_sleb(cursor);
    case POINTER_U16:
        return cursor_u16(cursor);
    case POINTER_S16:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case POINTER_U32:
        return cursor_u32(cursor);
    case POINTER_S32:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case POINTER_NATIVE:
    case POINTER_U64:
    case POINTER_S64:
        return cursor_u64(cursor);
    default:
        cursor->failed = true;
        return 0;
    }
}

uintptr_t cfi_read_pointer(const struct unwind_module *module, struct cursor *cursor,
                           uint8_t encoding)
{
    uintptr_t here = module->tables_address + cursor_offset(cursor);
    uintptr_t number = read_number(cursor, encoding);
    switch (encoding & POINTER_ORIGIN_MASK) {
    case 0:
        return number;
    case POINTER_FROM_HERE:
        return here + number;
    case POINTER_FROM_HEADER:
        return module->header_address + number;
    default:
        cursor->failed = true;
        return 0;
    }
}

/* A cursor that stands after the record's length, and ends with the record. */
static struct cursor open_record(const struct unwind_module *module, size_t offset)
{
    struct cursor record = cursor_over(module->tables, module->tables_size);
    cursor_seek(&record, offset);
    uint64_t size = cursor_u32(&record);
    if (size == UINT32_MAX)
        size = cursor_u64(&record);
    if (size == 0 || size > cursor_left(&record) || size > INT32_MAX)
        record.failed = true;
    else
        record.end = record.next + size;
    return record;
}

/* A letter that is not known ends the reading: the size of the data lets the rest be skipped. */
static bool read_augmentation(const char *letters, struct cursor data, struct cfi_entry *entry)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            entry->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'P')
            read_number(&data, cursor_u8(&data));
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters == 'S')
            entry->is_signal_frame = true;
        else if (*letters != 'B' && *letters != 'G')
            break;
    }
    return !data.failed;
}

static bool read_common(const struct unwind_module *module, size_t offset, struct cfi_entry *entry,
                        bool *has_augmentation)
{
    struct cursor record = open_record(module, offset);
    uint32_t id = cursor_u32(&record);
    uint8_t version = cursor_u8(&record);
    const char *letters = cursor_string(&record);
    *has_augmentation = letters[0] == 'z';
    if (id != 0 || version < 1 || version > 4 || (letters[0] && !*has_augmentation))
        return false;
    if (version == 4)
        cursor_u16(&record); /* the sizes of an address and of a segment */
    entry->code_alignment = (uint32_t)cursor_uleb(&record);
    entry->data_alignment = (int32_t)cursor_sleb(&record);
    uint64_t return_column = version == 1 ? cursor_u8(&record) : cursor_uleb(&record);
    entry->return_column = (uint8_t)return_column;
    entry->pointer_encoding = POINTER_NATIVE;
    entry->is_signal_frame = false;
    if (*has_augmentation &&
        !read_augmentation(letters + 1, cursor_slice(&record, cursor_uleb(&record)), entry))
        return false;
    entry->common_program = cursor_offset(&record);
    entry->common_program_size = (uint32_t)cursor_left(&record);
    return !record.failed && return_column < MACHINE_COLUMN_COUNT;
}

bool cfi_read_entry(const struct unwind_module *module, size_t offset, struct cfi_entry *entry,
                    size_t *next)
{
    struct cursor record = open_record(module, offset);
    *next = record.failed ? 0 : (size_t)(record.end - record.start);
    size_t here = cursor_offset(&record);
    uint32_t back_to_common = cursor_u32(&record);
    bool has_augmentation = false;
    if (back_to_common == 0 || back_to_common > here ||
        !read_common(module, here - back_to_common, entry, &has_augmentation))
        return false;
    entry->start = cfi_read_pointer(module, &record, entry->pointer_encoding);
    entry->end = entry->start + read_number(&record, entry->pointer_encoding);
    if (has_augmentation)
        cursor_bytes(&record, cursor_uleb(&record));
    entry->program = cursor_offset(&record);
    entry->program_size = (uint32_t)cursor_left(&record);
    return !record.failed;
}

static bool covers(const struct cfi_entry *entry, uintptr_t address)
{
    return address >= entry->start && address < entry->end;
}

/* The rows need not be aligned. */
static struct unwind_index_row row_at(const uint8_t *rows, size_t position)
{
    struct unwind_index_row row;
    memcpy(&row, rows + position * sizeof row, sizeof row);
    return row;
}

static bool search_index(const struct unwind_module *module, const uint8_t *rows, size_t count,
                         uintptr_t address, struct cfi_entry *entry)
{
    if (count == 0)
        return false;
    intptr_t wanted = (intptr_t)(address - module->header_address);
    size_t first = 0;
    while (count > 1) {
        size_t half = count / 2;
        /* Either way, the next row is on its way from memory. */
        __builtin_prefetch(rows + (first + half / 2) * sizeof(struct unwind_index_row));
        __builtin_prefetch(rows + (first + half + half / 2) * sizeof(struct unwind_index_row));
        first += row_at(rows, first + half).function <= wanted ? half : 0;
        count -= half;
    }
    uintptr_t entry_address = module->header_address + (uintptr_t)row_at(rows, first).entry;
    size_t next;
    return cfi_read_entry(module, entry_address - module->tables_address, entry, &next) &&
           covers(entry, address);
}

/* A linker leaves the search table out when it cannot parse one of its inputs. */
static bool search_section(const struct unwind_module *module, size_t offset, uintptr_t address,
                           struct cfi_entry *entry)
{
    do {
        if (cfi_read_entry(module, offset, entry, &offset) && covers(entry, address))
            return true;
    } while (offset != 0);
    return false;
}

bool cfi_find_entry(const struct unwind_module *module, uintptr_t address, struct cfi_entry *entry)
{
    if (module->index)
        return search_index(module, (const uint8_t *)module->index, module->index_count, address,
                            entry);
    struct cursor header = cursor_over(module->tables, module->tables_size);
    cursor_seek(&header, module->header_address - module->tables_address);
    if (module->header_address == 0 || cursor_u8(&header) != 1)
        return false;
    uint8_t section_encoding = cursor_u8(&header);
    uint8_t count_encoding = cursor_u8(&header);
    uint8_t row_encoding = cursor_u8(&header);
    uintptr_t section = cfi_read_pointer(module, &header, section_encoding);
    if (header.failed)
        return false;
    if (count_encoding == POINTER_OMITTED || row_encoding != (POINTER_FROM_HEADER | POINTER_S32))
        return search_section(module, section - module->tables_address, address, entry);
    uint64_t count = read_number(&header, count_encoding);
    return count <= cursor_left(&header) / sizeof(struct unwind_index_row) &&
           search_index(module, header.next, count, address, entry);
}
