/* Stands between a file's compressed debug sections and libdw, which would unpack all of them at
 * once: for libc that takes several times as long as the rest of a short profile. Here the sections
 * that naming does not use are hidden, and the large ones are unpacked only as far as they are
 * read. It also gives zstd to a libelf that lacks it. */
#ifndef TOOL_SYMBOLS_DEBUG_SECTIONS_H
#define TOOL_SYMBOLS_DEBUG_SECTIONS_H

#include "tool/symbols/elf_file.h"

enum debug_section {
    DEBUG_INFO,
    DEBUG_LINE,
    DEBUG_ARANGES,
    DEBUG_ABBREV,
    DEBUG_STR,
    DEBUG_LINE_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_ADDR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_TYPES,
    DEBUG_SECTION_COUNT
};

struct debug_sections;

/* Call it once a file, before dwarf_begin_elf(), and close it after dwarf_end(). */
struct debug_sections *debug_sections_open(struct elf_file *file);
void debug_sections_close(struct debug_sections *sections);

/* libdw may read DEBUG_INFO and DEBUG_LINE only as far as one of these has been told. What has not
 * been unpacked reads as zeroes. */
struct cursor debug_sections_need_all(struct debug_sections *sections, enum debug_section which);
/* Up to the end of the unit that starts at `offset`. Returns what follows its length. */
struct cursor debug_sections_need_unit(struct debug_sections *sections, enum debug_section which,
                                       uint64_t offset);

/* Reads the length that starts a unit and returns the rest of that unit. */
struct cursor debug_sections_next_unit(struct cursor *section, size_t *offset_size);

#endif
